"""Gives an application that uses the `openai` client a memory, by changing its URL and key.

longrecall serve --llm-url https://api.openai.com/v1    # With LONGRECALL_LLM_API_KEY set.
LONGRECALL_API_KEY=$(longrecall key) python examples/proxy.py MODEL
"""

import os
import sys

from openai import OpenAI

SERVER = os.getenv("LONGRECALL_URL", "http://127.0.0.1:8765")


def ask(model: str, session: str, question: str) -> None:
    llm = OpenAI(
        base_url=f"{SERVER}/v1/users/ana/sessions/{session}",
        api_key=os.environ["LONGRECALL_API_KEY"],
    )
    stream = llm.chat.completions.create(
        model=model,
        messages=[{"role": "user", "content": question}],
        stream=True,
    )
    print(f"> {question}")
    for chunk in stream:
        for choice in chunk.choices:
            print(choice.delta.content or "", end="", flush=True)
    print()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    ask(sys.argv[1], "monday", "I'm allergic to peanuts.")
    ask(sys.argv[1], "friday", "What am I allergic to?")
