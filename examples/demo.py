"""Stores a few days of a made-up chat in a temporary folder, and recalls from it."""

import tempfile
from datetime import UTC, datetime, timedelta

from longrecall import Client, Memory

# For each day, how long ago it was, and what the user and the assistant said in turn.
DAYS = {
    "dinner": (
        23,
        "I'm allergic to peanuts.",
        "Noted: no peanuts, and no peanut oil or satay sauce.",
        "What can I cook tonight in twenty minutes?",
        "Try lemon and garlic spaghetti. Boil the pasta, warm sliced garlic in olive oil, then "
        "toss it all with lemon zest, parsley and a ladle of the cooking water.",
        "That worked well. My daughter Mia had two helpings.",
        "Good to hear. Add peas or white beans next time, and it is a full meal.",
    ),
    "hallway": (
        16,
        "The hallway gets almost no daylight. Which wall colours would work?",
        "Three would: warm ivory, pale sage green, or a soft terracotta.",
        "The second one.",
        "Good choice. Use an eggshell finish, which reflects some light and wipes clean.",
        "How much paint do I need for 28 square metres?",
        "A litre covers about twelve square metres, so five litres will do two coats.",
    ),
    "bike": (
        11,
        "My bike's gears slip when I pedal uphill.",
        "That is usually a stretched cable or a worn chain. Turn the barrel adjuster a quarter "
        "turn at a time. If it still slips, have the chain measured.",
        "The shop is replacing the chain. The ticket number is BK-20417.",
        "Ask them to look at the cassette too, since a worn chain often wears it down.",
    ),
    "lisbon": (
        6,
        "We booked a week in Lisbon, and we're staying in Alfama.",
        "Alfama is steep and cobbled, so pack good shoes. Tram 28 is quietest before nine.",
        "Mia is seven. What would she enjoy there?",
        "The oceanarium, the castle's walls and peacocks, and custard tarts in Belém.",
        "Our flight lands at 21:40. How do we get into town?",
        "The metro runs until one, but with luggage and a tired child a taxi is easier.",
    ),
    "spreadsheet": (
        2,
        "How do I add up a column only for the rows that are marked paid?",
        'Use =SUMIF(C:C, "paid", D:D), where C holds the mark and D the amount.',
        "And only for this month?",
        "Switch to SUMIFS, and add two conditions on the date column: on or after the first of "
        "this month, and before the first of the next.",
    ),
}
# The first shares no word with the fact that it needs. The second needs a few old messages.
TURNS = "Give me a recipe for dinner.", "Which colour did I choose for the hallway?"


def store(memory: Memory | Client, user: str) -> None:
    for session, (days_ago, *texts) in DAYS.items():
        start = datetime.now(UTC) - timedelta(days=days_ago)
        messages = [
            {
                "role": "assistant" if turn % 2 else "user",
                "content": text,
                "timestamp": start + timedelta(minutes=turn),
            }
            for turn, text in enumerate(texts)
        ]
        memory.add(user, session, messages, wait=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder) as memory:
        store(memory, "ana")
        everything = [{"role": m.role, "content": m.content} for m in memory.export("ana")]
        memory.add("replay", "all", everything)
        replay = memory.recall("replay", session="all", strategy="full").tokens
        print(f"Ana has said and heard {len(everything)} messages.\n")

        for text in TURNS:
            memory.add("ana", "today", [{"role": "user", "content": text}])
            recall = memory.recall("ana", session="today", budget=200)
            memory.forget_session("ana", "today")
            print(f'In a new chat she writes "{text}" Her prompt is:\n')
            for message in recall.messages:
                print(f"[{message['role']}]\n{message['content']}\n")
            print(f"That is {recall.tokens} tokens, against {replay} for a replay of everything.\n")

    print("The replay grows with every message. The recall stays within its budget.")


if __name__ == "__main__":
    main()
