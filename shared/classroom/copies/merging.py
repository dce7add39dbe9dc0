"""Bringing the course's new cells into a student's notebook, without losing any of their work."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Literal
from uuid import uuid4

from shared.classroom.copies import python_code
from shared.classroom.copies.finding import EXERCISES
from shared.classroom.copies.lines import merge_lines
from shared.classroom.copies.originals import (
    CopyRecord,
    Digests,
    cell_digest,
    digests,
    first_release,
    released,
    source_of,
    stamp,
    tags_of,
)
from shared.core.schema import Json

_SIMILAR = 0.3
_ANSWER_TAGS = {"starter", "check"}


@dataclass(frozen=True)
class Remark:
    """Something about one cell that the student must be told."""

    kind: Literal[
        "conflict", "answer", "both", "dropped", "removed", "restored", "deleted", "unset"
    ]
    cell_id: str
    text: str
    """The version that is not in the notebook's cells, if there is one."""


@dataclass
class Merged:
    cells: list[Json] = field(default_factory=list)
    """It still has the cells with a "removed" remark, to mark where their notes will go."""
    remarks: list[Remark] = field(default_factory=list)


def merge_notebook(file: str, notebook: Json, new: Json, record: CopyRecord) -> Merged:
    latest: dict[str, Json] = {cell["id"]: cell for cell in new["cells"]}
    current, is_exercises = digests(new), file.startswith(EXERCISES.as_posix())
    base = _version_of(file, notebook, current, record)
    versions = [base, *record.history(file), current]
    names = _identify(notebook["cells"], latest, versions)
    pairs = zip(names, notebook["cells"], strict=True)
    mine: list[Json] = [cell | {"id": name} if name else cell for name, cell in pairs]
    _give_ids(mine, names, taken={name for version in versions for name in version})
    present = {name: cell for name, cell in zip(names, mine, strict=True) if name}
    edited = {
        name
        for name, cell in present.items()
        if all(cell_digest(cell) != version.get(name) for version in versions)
    }
    deleted = base.keys() - present.keys()
    own = edited | {cell["id"] for name, cell in zip(names, mine, strict=True) if not name}
    merged = Merged()

    def original_of(name: str) -> str | None:
        """The text that the student's cell began as."""
        if file in record.originals.tags:
            return record.text(base.get(name))
        # Release 0.2.0 left an edited cell as it was, so it can be older than its notebook.
        earlier = [base, *record.delivered.get(file, []), first_release().get(file, {})]
        texts = filter(None, (record.text(each.get(name)) for each in earlier))
        return max(texts, key=lambda text: _similarity(present[name], text), default=None)

    def corrected(name: str) -> Json:
        cell, theirs = present.get(name), latest[name]
        if cell is None or name not in edited:
            return cell if cell and cell_digest(cell) == current[name] else theirs
        original, is_news = original_of(name), base.get(name) != current[name]
        if original == source_of(theirs) or (original is None and not is_news):
            return cell
        may_be_answer = is_exercises and _has_own_code(cell, original)
        if may_be_answer and _ANSWER_TAGS & {*record.tags(file, name), *tags_of(cell)}:
            merged.remarks += [Remark("answer", name, source_of(theirs))] * is_news
            return cell
        if (text := _merged_text(original, cell, theirs)) is None:
            if may_be_answer:
                # The student's edit may be an answer, or an answer may depend on it. So keep it
                # after the course's new cell, where it runs last and takes effect.
                followers[name].insert(0, kept := cell | {"id": new_id()})
                mine.insert(mine.index(cell) + 1, kept)
                merged.remarks.append(Remark("both", name, ""))
            else:
                merged.remarks.append(Remark("conflict", name, source_of(cell)))
            return theirs
        both = theirs | {"source": text.splitlines(keepends=True)}
        return cell if cell_digest(both) == cell_digest(cell) else both

    # A cell that is not the course's, or no longer is, stays after the cell that it followed.
    followers: dict[str | None, list[Json]] = defaultdict(list)
    previous = None
    for name, cell in zip(names, mine, strict=True):
        if name in latest:
            previous = name
        elif name is None or name in edited:
            followers[previous].append(cell)
            if name in base and _only_comments_differ(cell, original_of(name)):
                merged.remarks.append(Remark("removed", name, source_of(cell)))
            elif name in base:
                merged.remarks.append(Remark("dropped", name, ""))

    merged.cells += followers[None]
    for name in _order(list(present), [each for each in latest if each not in deleted], base):
        metadata = _metadata(present.get(name, {}), latest[name], record.tags(file, name))
        cell = corrected(name) | {"id": name, "metadata": metadata}
        if cell["cell_type"] != "code" and "attachments" in present.get(name, {}):
            cell["attachments"] = present[name]["attachments"]  # These are pasted pictures.
        merged.cells += [cell, *followers[name]]
    for name in latest:
        if name in deleted and base[name] != current[name]:
            merged.remarks.append(Remark("deleted", name, source_of(latest[name])))
    if (edited or None in names) and list(map(source_of, merged.cells)) != list(
        map(source_of, mine)
    ):
        _restore_definitions(mine, merged)
        merged.remarks += _names_no_longer_set(mine, merged.cells, own)
    return merged


def _version_of(file: str, notebook: Json, current: Digests, record: CopyRecord) -> Digests:
    """The version of the course's notebook that this one was last made from."""
    history = record.history(file)
    named = notebook.get("metadata", {}).get("course", {}).get("version")
    if found := next((each for each in [*history, current] if stamp(each) == named), None):
        return found
    # Releases 0.1.0 and 0.2.0 saved no version in a notebook, so choose the most similar one.
    held_now = set(map(cell_digest, notebook["cells"]))
    ids_now = {str(cell.get("id")) for cell in notebook["cells"]}
    given = [each for each in record.delivered.get(file, []) if each in released(file)][-1:]

    def similarity(version: Digests) -> tuple[int, bool, int]:
        absent = [n for n, each in version.items() if each not in held_now and n not in ids_now]
        return len(held_now.intersection(version.values())), version in given, -len(absent)

    best = max(reversed(history), key=similarity, default={})
    return best if similarity(best)[0] or ids_now & best.keys() else {}


def _only_comments_differ(cell: Json, original: str | None) -> bool:
    is_code = cell["cell_type"] == "code"
    return is_code and original is not None and python_code.is_same_code(source_of(cell), original)


def _has_own_code(cell: Json, original: str | None) -> bool:
    return cell["cell_type"] == "code" and not _only_comments_differ(cell, original)


def _merged_text(original: str | None, mine: Json, new: Json) -> str | None:
    """The merged text, or None for a conflict. A merge that is not valid Python is a conflict."""
    if original is None or mine["cell_type"] != new["cell_type"]:
        return None
    if new["cell_type"] != "code":
        return merge_lines(original, source_of(mine), source_of(new), lambda line: True)
    text = merge_lines(original, source_of(mine), source_of(new), python_code.is_comment)
    if text is None or not python_code.parse(source_of(new)):
        return text
    if _only_comments_differ(mine, original):
        # A comment that ends up inside a string would change what the code does.
        return text if python_code.is_same_code(text, source_of(new)) else None
    return text if python_code.parse(text) else None


def _restore_definitions(mine: Sequence[Json], merged: Merged) -> None:
    """Restore the definitions that the student's code uses and the course's cells have lost."""
    before = {cell["id"]: source_of(cell) for cell in mine if cell["cell_type"] == "code"}
    removed = {each.cell_id for each in merged.remarks if each.kind == "removed"}
    known: set[str] = set()
    for cell in [each for each in merged.cells if each["cell_type"] == "code"]:
        if cell["id"] in removed:
            continue
        if cell["id"] in before:
            earlier = list(before.values())[: list(before).index(cell["id"]) + 1]
            if lost := "\n".join(python_code.lost_definitions(source_of(cell), earlier, known)):
                merged.remarks.append(Remark("restored", cell["id"], lost))
                known |= python_code.defined_names(lost)
        known |= python_code.defined_names(source_of(cell))


def _names_no_longer_set(
    mine: Sequence[Json], cells: Sequence[Json], own: set[str]
) -> list[Remark]:
    """Warn about variables that a student's cell reads and the course no longer sets there.

    After a rename, the student's cell may get an older variable of the same name. Setting it again
    would affect the course's later cells, so the student only gets a remark.
    """
    before = {cell["id"]: source_of(cell) for cell in mine if cell["cell_type"] == "code"}
    known, older, remarks = set[str](), set[str](), []
    for cell in (each for each in cells if each["cell_type"] == "code"):
        names = python_code.defined_names(source_of(cell))
        if cell["id"] in own and (used := python_code.used_names(source_of(cell)) & older):
            remarks.append(Remark("unset", cell["id"], ", ".join(sorted(used))))
        older |= python_code.defined_names(before.get(cell["id"], "")) & known
        known, older = known | names, older - names
    return remarks


def _metadata(mine: Json, new: Json, courses_tags: set[str]) -> Json:
    own = [tag for tag in tags_of(mine) if tag not in courses_tags]
    metadata: Json = mine.get("metadata", {}) | new["metadata"]
    tags = list(dict.fromkeys([*tags_of(new), *own]))
    return metadata | ({"tags": tags} if "tags" in metadata else {})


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
    # Match sequences of cells first, so that two cells with the same text are not confused.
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

    # The remaining cells were edited or added. A wrong match is harmless: their text is kept.
    for position, name in enumerate(base):
        if name in free and name in latest:
            start = next((names.index(n) for n in reversed(base[:position]) if n in names), -1)
            end = next((i for i in range(start + 1, len(mine)) if names[i]), len(mine))
            kind = latest[name]["cell_type"]
            gap = [i for i in range(start + 1, end) if mine[i]["cell_type"] == kind]
            scores = {i: _similarity(mine[i], source_of(latest[name])) for i in gap}
            best = max(gap, key=scores.__getitem__, default=None)
            if best is not None and (scores[best] >= _SIMILAR or (len(gap) == 1 and not has_ids)):
                claim(best, [name])
    return names


def _similarity(cell: Json, text: str) -> float:
    return SequenceMatcher(None, source_of(cell).split(), text.split(), autojunk=False).ratio()


def _order(present: list[str], wanted: list[str], base: Digests) -> list[str]:
    """The course's order, unless the student has moved cells."""
    if [name for name in present if name in base] == [name for name in base if name in present]:
        return wanted
    order = [name for name in present if name in wanted]
    for position, name in enumerate(wanted):
        if name not in order:
            order.insert(order.index(wanted[position - 1]) + 1 if position else 0, name)
    return order


def new_id() -> str:
    return uuid4().hex[:8]


def _give_ids(cells: list[Json], names: list[str | None], taken: set[str]) -> None:
    """Give an id to each of the student's own cells that has none, or has another cell's."""
    for index, cell in enumerate(cells):
        if not names[index] and (not isinstance(cell.get("id"), str) or cell["id"] in taken):
            cells[index] = cell = cell | {"id": new_id()}
        taken.add(cell["id"])
