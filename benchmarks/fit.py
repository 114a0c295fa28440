"""Fits the ranker's weights, and scores each history with weights fitted on the others.

    python -m benchmarks.fit FOLDER... [--check FOLDER] [--cache DIR] [--ablate] [--write]

Each folder is a set of histories in the format of `longrecall eval`.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from zoneinfo import ZoneInfo

import click
import numpy as np

from benchmarks.fit_examples import Example, gather
from benchmarks.fit_regressions import Listing, listwise_softmax, logistic
from longrecall.evaluation.trial import MESSAGE_TOKENS, TOP_K, Trial, share_found, share_shown
from longrecall.prompt.block import Block, pack
from longrecall.ranking.confidence import confidence_features
from longrecall.ranking.ranker import Ranking
from longrecall.ranking.signals import SIGNALS, measure
from longrecall.ranking.weights import WEIGHTS, WEIGHTS_FILE, Weights

_BUDGETS = 1000, 2000
_FITTED = [name for name in SIGNALS if name not in WEIGHTS.set_signals]

_Folder = click.Path(exists=True, file_okay=False, path_type=Path)
_Ranker = Callable[[Example], Ranking]


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=_Folder)
@click.option("--check", multiple=True, type=_Folder, help="A set to score but not to fit on.")
@click.option("--model", help="The embedding model.")
@click.option("--cache", type=click.Path(path_type=Path), help="Keeps vectors between runs.")
@click.option("--ablate", is_flag=True, help="Also score without each signal in turn.")
@click.option("--write", is_flag=True, help="Replace the ranker's weights.")
def main(
    folders: Sequence[Path],
    check: Sequence[Path],
    model: str | None,
    cache: Path | None,
    ablate: bool,
    write: bool,
) -> None:
    with Trial.open(model, cache) as trial:
        examples = list(gather(trial, _files(folders), strangers=True))
        checks = list(gather(trial, _files(check), strangers=False))
    weights = fit(examples, _FITTED)[None]
    left_out = _rank_by(fit(examples, _FITTED))
    print("Left out of the fit:", recall(examples + checks, left_out))
    print("Off the subject:", off_subject(examples, left_out))
    print("Confidence:", calibration(examples, left_out))
    print("With the weights in use:", recall(examples + checks, _rank_by({None: WEIGHTS})))
    for name in _FITTED if ablate else ():
        without = fit(examples, [other for other in _FITTED if other != name])
        print(f"Without {name}:", recall(examples, _rank_by(without)))
    if write:
        WEIGHTS_FILE.write_text(json.dumps(weights._asdict(), indent=2) + "\n")


def fit(examples: Sequence[Example], names: Sequence[str]) -> dict[Path | None, Weights]:
    """For each history the weights fitted on the others, and under None those fitted on all."""
    own = [each for each in examples if each.whole and each.source == each.file]
    sizes = Counter(each.file.parent for each in own)
    # A small set's questions count for more, though not so much that the set counts as a large one.
    listings = [
        _listing(e, names, (max(sizes.values()) / sizes[e.file.parent]) ** 0.5) for e in own
    ]
    judged = [
        each
        for each in examples
        if each.candidates.query.kind == "question" and each.candidates.size
    ]
    reasons = [confidence_features(each.candidates, each.candidates.admitted) for each in judged]
    values = np.array([list(each.values()) for each in reasons])
    on_subject = np.array([each.source == each.file for each in judged])

    def without(file: Path | None) -> Weights:
        kept = np.array([file not in (each.file, each.source) for each in judged])
        signals = listwise_softmax(
            [x for x, e in zip(listings, own, strict=True) if e.file != file]
        )
        odds = logistic(values[kept], on_subject[kept])
        return WEIGHTS._replace(
            signals=dict(zip(names, signals.round(2).tolist(), strict=True)),
            confidence=dict(zip(reasons[0], odds.round(2).tolist(), strict=True)),
        )

    return {file: without(file) for file in {None, *(each.file for each in own)}}


def recall(examples: Sequence[Example], rank: _Ranker) -> str:
    shares = defaultdict(list)
    for each in examples:
        if each.whole and each.source == each.file:
            ranking = rank(each)
            in_top = share_found(each.question, (hit.id for hit in ranking.best(TOP_K, False)))
            shown = [share_shown(each.question, _block(each, ranking, b).hits) for b in _BUDGETS]
            shares[each.file.parent.name].append([in_top, *shown])
    columns = f"top {TOP_K}", *(f"in {budget:,}" for budget in _BUDGETS)
    return "".join(
        f"\n  {name}: " + ", ".join(map("{:.1%} {}".format, np.mean(rows, axis=0), columns))
        for name, rows in shares.items()
    )


def off_subject(examples: Sequence[Example], rank: _Ranker) -> str:
    spent = defaultdict(list)
    for each in examples:
        if each.whole and each.source != each.file:
            pairing = (
                f"{each.source.parent.name} questions to another {each.file.parent.name} history"
            )
            spent[pairing].append(_block(each, rank(each), _BUDGETS[-1]).tokens)
    return "".join(
        f"\n  {pairing}: {fmean(tokens):.0f} of {_BUDGETS[-1]:,} tokens ({len(tokens)} questions)"
        for pairing, tokens in sorted(spent.items())
    )


def calibration(examples: Sequence[Example], rank: _Ranker) -> str:
    fifths = defaultdict(list)
    for each in examples:
        fifths[min(int(5 * rank(each).confidence), 4)].append(each.source == each.file)
    return "".join(
        f"\n  {fifth / 5:.1f} to {(fifth + 1) / 5:.1f}: {fmean(own):.0%} of {len(own)} discussed"
        for fifth, own in sorted(fifths.items())
    )


def _files(folders: Sequence[Path]) -> list[Path]:
    return [file for folder in folders for file in sorted(folder.absolute().glob("*.json"))]


def _listing(example: Example, names: Sequence[str], weight: float) -> Listing:
    values = dict(zip(SIGNALS, measure(example.candidates), strict=True))
    messages, evidence = (
        np.array([passage.message for passage in example.candidates.passages]),
        set(example.question.evidence),
    )
    return Listing(
        np.column_stack([values[name] for name in names]),
        np.sum([values[name] * weight for name, weight in WEIGHTS.set_signals.items()], axis=0),
        [(messages == id).nonzero()[0] for id in sorted(evidence) if id in messages],
        weight / len(evidence),
    )


def _rank_by(weights: Mapping[Path | None, Weights]) -> _Ranker:
    return lambda example: Ranking(example.candidates, weights.get(example.file, weights[None]))


def _block(example: Example, ranking: Ranking, budget: int) -> Block:
    finds, room = ranking.relevant(False), budget - MESSAGE_TOKENS
    return pack(finds, budget=room, top_k=None, now=example.now, zone=ZoneInfo("UTC"))


if __name__ == "__main__":
    main()
