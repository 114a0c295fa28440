"""A chat window that keeps its history and resends it."""

from tests.prompt.histories import assistant, user


class Tab:
    def __init__(self, client, session=None, history=(), window=1000):
        self.client, self.name, self.history, self.window = client, session, list(history), window
        self.shown = self.session = None

    def say(self, text, reply="OK", **options):
        """With no `reply`, the model fails."""
        self.history.append(user(text))
        sent = self.history[-self.window :]
        if reply is None:
            self.shown = self.client.fail(sent, self.name, **options)
            return self
        turn = self.client.send(sent, assistant(reply), self.name, **options)
        self.shown, self.session = turn.body["messages"], turn.addition.session
        self.history.append(assistant(reply))
        return self

    def edit(self, place, text, reply="OK", **options):
        del self.history[place:]
        return self.say(text, reply, **options)

    def regenerate(self, reply, **options):
        return self.edit(-2, self.history[-2]["content"], reply, **options)


def findable(client):
    """Returns the texts that search and facts may draw on."""
    return [m.text for m in client.memory.export(client.name) if m.current or m.findable]
