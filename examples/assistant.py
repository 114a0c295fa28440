"""A terminal assistant that remembers across days. It calls the language model itself.

Start `longrecall serve`, set OPENAI_API_KEY (and OPENAI_BASE_URL for another provider), then:

    python examples/assistant.py --user ana --model MODEL
"""

import argparse
import uuid
from typing import Any

from openai import OpenAI

from longrecall import Client


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--user", required=True)
    parser.add_argument("--model", required=True)
    given = parser.parse_args()
    memory, llm, session = Client(), OpenAI(), uuid.uuid4().hex

    while said := input("> "):
        memory.add(given.user, session, [{"role": "user", "content": said}])
        prompt = memory.recall(given.user, session=session, system="Be brief.", budget=4000)
        messages: Any = prompt.messages
        answer = llm.chat.completions.create(model=given.model, messages=messages)
        reply = answer.choices[0].message.content
        memory.add(given.user, session, [{"role": "assistant", "content": reply}])
        print(f"{reply}\n({prompt.tokens} tokens, {len(prompt.recalled)} recalled)")


if __name__ == "__main__":
    try:
        main()
    except (EOFError, KeyboardInterrupt):
        print()
