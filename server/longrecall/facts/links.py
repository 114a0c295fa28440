"""Puts each chosen fact in a group with the newer facts that may have replaced it."""

from collections.abc import Sequence

import numpy as np

from longrecall.facts import tuning
from longrecall.facts.columns import FactColumns, Links, Mask


def group_with_newer(rows: Sequence[int], facts: FactColumns, admitted: Mask) -> list[list[int]]:
    """Returns a group for each row, oldest fact first. A repeat gives way to its newest wording."""
    _link(rows, facts)
    groups: dict[int, list[int]] = {}
    for row in rows:
        first = _newest_wording(row, facts, admitted)
        if first not in groups:
            groups[first] = _group(first, facts, admitted)
    return list(groups.values())


def _group(first: int, facts: FactColumns, admitted: Mask) -> list[int]:
    group = [first]
    if not len(_links_of(first, facts).updates):
        return group
    # The loop also visits the rows that it appends, so an update brings its own update.
    for row in group:
        if len(group) >= tuning.MAX_GROUP_FACTS:
            break
        updates = _links_of(row, facts).updates
        if not len(updates) or not len(updates := updates[admitted[updates]]):
            continue
        for newer in (int(updates.max()), *updates[: tuning.MAX_LINKS].tolist()):
            if newer in group:
                continue
            newest = _newest_wording(newer, facts, admitted)
            if newest not in group and len(group) < tuning.MAX_GROUP_FACTS:
                group.append(newest)
    return sorted(group)


def _newest_wording(row: int, facts: FactColumns, admitted: Mask) -> int:
    repeats = _links_of(row, facts).repeats
    if not len(repeats) or facts.pinned[row]:
        return row
    return next((int(newer) for newer in repeats if admitted[newer]), row)


def _links_of(row: int, facts: FactColumns) -> Links:
    if row not in facts.links:
        _link([row], facts)
    return facts.links[row]


def _link(rows: Sequence[int], facts: FactColumns) -> None:
    """Computes and caches the links of those rows that have none yet."""
    rows = [row for row in rows if row not in facts.links]
    if not rows:
        return
    cosines = facts.centred[rows] @ facts.centred.T
    same_subject = np.sqrt(facts.subjects[rows] @ facts.subjects.T)
    weights = tuning.LINK_SUBJECT_WEIGHT + tuning.LINK_CHANGE_WEIGHT * facts.change
    strengths = cosines + same_subject * weights - tuning.LINK_LENGTH_WEIGHT * facts.length
    strengths[facts.openings[rows, None] == facts.openings] += tuning.LINK_OPENING_WEIGHT
    instructions = facts.instruction[rows]
    strengths[instructions] = cosines[instructions] + tuning.LINK_INSTRUCTION_WEIGHT
    for row, cosine, strength in zip(rows, cosines, strengths, strict=True):
        for name in facts.names[row]:
            if len(sharing := facts.rows_by_term.get(name, [])) <= tuning.MAX_FACTS_SHARING:
                strength[sharing] += tuning.LINK_NAME_WEIGHT
        for term in facts.terms[row]:
            if 1 < len(sharing := facts.rows_by_term[term]) <= tuning.MAX_FACTS_SHARING:
                strength[sharing] += tuning.LINK_WORD_WEIGHT * facts.change[sharing]
        linked = row + 1 + np.flatnonzero(strength[row + 1 :] >= tuning.LINK_THRESHOLD)
        # All news on a subject is linked to it, so likeness counts twice in picking the best.
        linked = linked[np.argsort(-strength[linked] - cosine[linked], kind="stable")]
        alike = (cosine[linked] >= tuning.REPEAT_THRESHOLD) & (
            facts.instruction[linked] == facts.instruction[row]
        )
        alike[alike] = [facts.terms[row] <= facts.terms[each] for each in linked[alike].tolist()]
        facts.links[row] = Links(np.sort(linked[alike])[::-1], linked[~alike])
