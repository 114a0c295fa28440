"""A chat client that needs no port and no model."""

import itertools

from longrecall.messages import Message
from longrecall.requests import CompletionRequest
from tests.prompt.histories import assistant, user
from tests.upstream import fault_in

SYSTEM = {"role": "system", "content": "Be brief."}


class Client:
    """Takes turns as the proxy does, with the replies that it is told to."""

    def __init__(self, memory, name="ana"):
        self.memory, self.name = memory, name

    def begin(self, messages, session="now", **options):
        request = CompletionRequest(messages=messages, longrecall={"top_k": 0} | options)
        turn = self.memory.begin_turn(self.name, session, request)
        assert fault_in(turn.body["messages"]) is None
        return turn

    def fail(self, messages, session="now", **options):
        """Returns what the model was sent, which gives no reply."""
        turn = self.begin(messages, session, **options)
        turn.under_way.close()
        return turn.body["messages"]

    def send(self, messages, reply, session="now", **options):
        turn = self.begin(messages, session, **options)
        self.memory.finish_turn(turn, Message(**reply))
        return turn

    def play(self, history, session="now"):
        for end, message in enumerate(history):
            if message["role"] == "assistant":
                turn = self.send(history[:end], message, session)
        return turn.addition.session

    def stored(self, current=True):
        return [m.text for m in self.memory.export(self.name) if m.current == current]


def talk(*texts):
    return [say(text) for say, text in zip(itertools.cycle([user, assistant]), texts)]


def turns(count):
    return talk(*(f"{kind} {n}" for n in range(count) for kind in ("Question", "Answer")))


def texts(messages):
    return [message["content"] or "" for message in messages]
