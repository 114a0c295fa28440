"""A summary of the start of a session: what a model wrote, then sentences from what came after."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from longrecall.messages import Entry, SortKey
from longrecall.prompt.frame import escaped
from longrecall.summaries.extractive import Sentence, best, lines_of, scored_sentences
from longrecall.text.tokens import count_tokens, head

_NOWHERE = SortKey(-(2**62), 0)
_BATCH_MESSAGES, _BATCH_CHARACTERS = 200, 100_000


@dataclass(frozen=True)
class Summary:
    sort_key: SortKey = _NOWHERE
    """The sort key of the last message that it covers."""
    written: str = ""
    """What a language model wrote about the messages up to `written_to`."""
    written_to: SortKey = _NOWHERE
    sentences: Sequence[Sentence] = ()
    """The best sentences of the messages after `written_to`, best first."""
    messages: int = 0
    """How many messages it has read. A sentence's age is measured in these."""

    def text(self, room: int) -> str:
        """Fits it into `room` tokens, by dropping the weakest sentences and then cutting."""
        sentences = list(self.sentences)
        while True:
            text = escaped("\n".join([self.written, *lines_of(sentences)]).strip())
            if (excess := count_tokens(text) - room) <= 0:
                return text
            if not sentences:
                return head(text, room)
            while sentences and excess > 0:
                excess -= sentences.pop().tokens


def starting_point(stored: Iterable[Summary], before: SortKey) -> Summary:
    """Joins the summary that reaches furthest before a sort key with the newest written text."""
    usable = [Summary(), *(summary for summary in stored if summary.sort_key < before)]
    furthest = max(usable, key=lambda summary: (summary.sort_key, summary.written_to))
    newest = max(usable, key=lambda summary: summary.written_to)
    later = [each for each in furthest.sentences if each.sort_key > newest.written_to]
    return replace(furthest, written=newest.written, written_to=newest.written_to, sentences=later)


def extended(
    summary: Summary,
    entries: Iterable[Entry],
    budget: int,
    pause: Callable[[], None] = lambda: None,
) -> Summary:
    """Reads further messages, and keeps the best of the old and new sentences that fit."""
    for batch in _batches(entries):
        count, room = summary.messages + len(batch), budget - count_tokens(summary.written)
        kept = best([*summary.sentences, *scored_sentences(batch, summary.messages)], room, count)
        summary = replace(summary, sort_key=batch[-1].sort_key, sentences=kept, messages=count)
        pause()
    return summary


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch, characters = list[Entry](), 0
    for entry in entries:
        batch.append(entry)
        characters += len(entry.message.text)
        if len(batch) == _BATCH_MESSAGES or characters > _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
