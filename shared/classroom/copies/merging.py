"""Bringing the course's new cells into a student's notebook, without changing any of theirs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from uuid import uuid4

from shared.classroom.copies.originals import Digests, cell_digest
from shared.core.schema import Json

_SIMILAR = 0.3


@dataclass(frozen=True)
class HeldBack:
    number: int | None
    """Where the student's cell now is, counted from 1. None if they deleted it."""
    correction: Json | None
    """The course's cell. None if the course has dropped it."""


@dataclass
class Merged:
    cells: list[Json] = field(default_factory=list)
    held_back: list[HeldBack] = field(default_factory=list)


def merge_cells(mine: Sequence[Json], new: Sequence[Json], *history: Digests) -> Merged:
    """`history` has the versions that this notebook may have come from, the newest last."""
    held_now = set(map(cell_digest, mine))
    ids_now = {str(cell.get("id")) for cell in mine}

    def likeness(version: Digests) -> tuple[int, int]:
        absent = [n for n, each in version.items() if each not in held_now and n not in ids_now]
        return len(held_now.intersection(version.values())), -len(absent)

    base, latest = max(reversed(history), key=likeness), {cell["id"]: cell for cell in new}
    current = {name: cell_digest(cell) for name, cell in latest.items()}
    versions = [base, *history, current]
    names = _identify(mine, latest, versions)
    present = {name: cell for name, cell in zip(names, mine, strict=True) if name}
    edited = {
        name
        for name, cell in present.items()
        if all(cell_digest(cell) != version.get(name) for version in versions)
    }
    deleted = base.keys() - present.keys()

    # A cell that is not the course's, or no longer is, stays after the cell that it followed.
    followers: dict[str | None, list[Json]] = defaultdict(list)
    previous = None
    for name, cell in zip(names, mine, strict=True):
        if name in latest:
            previous = name
        elif name is None or name in edited:
            followers[previous].append(cell | {"id": name} if name else cell)

    merged = Merged(list(followers[None]))
    for name in _order(list(present), [each for each in latest if each not in deleted], base):
        cell = present.get(name, {})
        if cell and (name in edited or cell_digest(cell) == current[name]):
            kept = cell
        else:
            kept = latest[name]
        metadata = _metadata(cell.get("metadata", {}), latest[name]["metadata"])
        merged.cells.append(kept | {"id": name, "metadata": metadata})
        merged.cells += followers[name]
    _give_ids(merged.cells, taken=base.keys() - present.keys())

    numbers = {cell["id"]: number for number, cell in enumerate(merged.cells, 1)}
    held = [name for name in latest if name in edited | deleted and base.get(name) != current[name]]
    merged.held_back = [HeldBack(numbers.get(name), latest[name]) for name in held]
    dropped = [name for name in present if name in edited and name not in latest]
    merged.held_back += [HeldBack(numbers[name], None) for name in dropped]
    return merged


def _metadata(mine: Json, new: Json) -> Json:
    tags = list(dict.fromkeys([*new.get("tags", []), *mine.get("tags", [])]))
    return mine | new | ({"tags": tags} if tags else {})


def _identify(
    mine: Sequence[Json], latest: dict[str, Json], versions: Sequence[Digests]
) -> list[str | None]:
    """The course's id for each cell, or None for one that the student added."""
    free = dict.fromkeys(name for version in versions for name in version)
    names: list[str | None] = [None] * len(mine)

    def claim(index: int, candidates: Iterable[object]) -> None:
        name = next((each for each in candidates if isinstance(each, str) and each in free), None)
        if name and not names[index]:
            names[index] = name
            del free[name]

    for index, cell in enumerate(mine):
        claim(index, [cell.get("id")])
    has_ids = any(names)
    # An editor may have stripped the ids, or made new ones.
    # Runs of cells are matched first, so that a cell is told from a copy of it elsewhere.
    base = list(versions[0])
    runs = SequenceMatcher(None, [*map(cell_digest, mine)], [*versions[0].values()], autojunk=False)
    for at, original, size in runs.get_matching_blocks():
        for offset in range(size):
            claim(at + offset, [base[original + offset]])
    by_digest = defaultdict(list)
    for version in versions:
        for name, digest in version.items():
            by_digest[digest].append(name)
    for index, cell in enumerate(mine):
        claim(index, by_digest.get(cell_digest(cell), ()))

    # What is left was edited or added. A wrong match here costs nothing, since both kinds stay.
    for position, name in enumerate(base):
        if name in free and name in latest:
            start = next((names.index(n) for n in reversed(base[:position]) if n in names), -1)
            end = next((i for i in range(start + 1, len(mine)) if names[i]), len(mine))
            kind = latest[name]["cell_type"]
            gap = [i for i in range(start + 1, end) if mine[i]["cell_type"] == kind]
            scores = {i: _similarity(mine[i], latest[name]) for i in gap}
            best = max(gap, key=scores.__getitem__, default=None)
            if best is not None and (scores[best] >= _SIMILAR or (len(gap) == 1 and not has_ids)):
                claim(best, [name])
    return names


def _similarity(one: Json, other: Json) -> float:
    first, second = ("".join(cell["source"]).split() for cell in (one, other))
    return SequenceMatcher(None, first, second).ratio()


def _order(present: list[str], wanted: list[str], base: Digests) -> list[str]:
    """The course's order, unless the student has moved cells."""
    if [name for name in present if name in base] == [name for name in base if name in present]:
        return wanted
    order = [name for name in present if name in wanted]
    for position, name in enumerate(wanted):
        if name not in order:
            order.insert(order.index(wanted[position - 1]) + 1 if position else 0, name)
    return order


def _give_ids(cells: list[Json], taken: set[str]) -> None:
    for index, cell in enumerate(cells):
        if not isinstance(cell.get("id"), str) or cell["id"] in taken:
            cells[index] = cell = cell | {"id": uuid4().hex[:8]}
        taken.add(cell["id"])
