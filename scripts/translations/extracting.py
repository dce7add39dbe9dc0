"""Listing the English text that needs a translation."""

import ast
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from shared.checks import checked_lessons
from shared.classroom.copies.material import ENV_COMMENTS, env_example, student_pages
from shared.core.paths import course_root, numbered_notebooks
from shared.exercises.titles import exercise_titles
from shared.translation.documents import map_blocks, map_notebook, without_folders
from shared.translation.messages import COMMON

ROOT = course_root()
# Beside the checks, this code's messages are made in English and translated when they are shown.
_MATCHED = """
    exercises/*.py core/describing.py core/runs.py
    classroom/copies/demos.py classroom/copies/handout.py classroom/copies/updating.py
"""
MATCHED = [path for each in _MATCHED.split() for path in sorted(ROOT.glob(f"shared/{each}"))]
# Single words and joining phrases are too short to be detected as prose, so they are listed.
_PIECES = [
    *("Input", "Expected", "Happened", "Advice", "met", "solved"),
    *("nothing", "nobody", "neither", "(approval)"),
    *("{0} and {1}", "{0} or {1}", "{0}, then {1}", "the error {0}"),
    *("a call to {0} with {1}", "{0} has no type", "the tool gave {0}"),
    *("{0} (gives an error)", "{0} together with {1}"),
]
# Text that is passed to these functions is for a model or a program.
_NOT_FOR_READERS = re.compile(
    r"(kit\.)?(call|raw_call|scripted_model|mentions(_any)?|containing|without)"
    r"|re\.\w+|warnings\.\w+|.*\.(execute|startswith|endswith|replace)|(Human|AI|Tool)Message"
)
PROSE = re.compile(r"[A-Za-z]{2}[,:.;]? +(\S+ +)?[A-Za-z{]|\b[aA]n? [A-Za-z{]|\}[,:]? [A-Za-z]{2}")

Texts = dict[str, str]
"""Each English text, with where it comes from if that helps the translator."""


def sources() -> Iterator[tuple[str, Texts]]:
    """The name of each catalog's source, and its texts in reading order."""
    for folder in ("notebooks", "notebooks/exercises", "solutions"):
        for path in numbered_notebooks(ROOT / folder):
            blocks = _blocks(path)
            if folder == "solutions":
                tasks = set(map(without_folders, _blocks(ROOT / "notebooks/exercises" / path.name)))
                blocks = [block for block in blocks if without_folders(block) not in tasks]
            yield f"{folder}/{path.name}", dict.fromkeys(blocks, "")
    for page in student_pages():
        yield f"docs/{page.name}", dict.fromkeys(_blocks(page), "")
    yield ENV_COMMENTS, dict.fromkeys(_blocks(ROOT / ".env.example"), "")
    book = ROOT / "scripts/book/pages.py"
    yield COMMON, dict.fromkeys(_PIECES, "") | _strings([*MATCHED, book])
    for lesson in checked_lessons():
        files = sorted(ROOT.glob(f"shared/checks/lesson{lesson}*.py"))
        titles = dict.fromkeys(exercise_titles(lesson).values(), "the title of an exercise")
        yield f"checks/lesson{lesson}", titles | _strings(files)


def _blocks(path: Path) -> list[str]:
    found: list[str] = []

    def note(block: str) -> str:
        found.append(block)
        return block

    if path.name == ".env.example":
        env_example(note)
    elif path.suffix == ".md":
        map_blocks(path.read_text(encoding="utf-8"), note)
    else:
        map_notebook(json.loads(path.read_bytes()), note)
    return found


def _strings(files: Iterable[Path]) -> Texts:
    texts: Texts = {}
    for path in files:
        tree = ast.parse(path.read_bytes())
        prose = (text for _, text in literals(tree) if PROSE.search(text))
        for text in [*prose, *_fact_names(tree)]:
            texts.setdefault(text, path.relative_to(ROOT).as_posix())
    return texts


def _fact_names(tree: ast.AST) -> Iterator[str]:
    """Feedback shows a world's setup and facts after their names, which may be single words."""
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        names = [each.arg for each in function.args.args[1:]] if function.name == "reset" else []
        for node in ast.walk(function) if function.name == "facts" else ():
            if isinstance(node, ast.Dict):
                names += [str(key.value) for key in node.keys if isinstance(key, ast.Constant)]
        yield from (f"{name}: {{0}}" for name in names if not PROSE.search(name))


def literals(node: ast.AST) -> Iterator[tuple[int, str]]:
    """Each string that a person may read and gettext does not get, with its line."""
    numbers = itertools.count()
    match node:
        case ast.Expr(value=ast.Constant()):  # a docstring
            return
        case ast.Call(func=function) if _NOT_FOR_READERS.fullmatch(ast.unparse(function)):
            return
        case ast.Call(func=ast.Name("_" | "N_"), args=[ast.Constant()], keywords=keywords):
            yield from (found for each in keywords for found in literals(each))
            return
        case ast.FunctionDef(decorator_list=[first, *_]) if ast.unparse(first).startswith("tool"):
            return
        case ast.Constant(value=str(text)):
            # A plain string may have empty braces, for str.format.
            yield node.lineno, re.sub(r"\{\}", lambda _: f"{{{next(numbers)}}}", text)
        case ast.JoinedStr(values=values):
            pieces = (
                str(each.value) if isinstance(each, ast.Constant) else f"{{{next(numbers)}}}"
                for each in values
            )
            yield node.lineno, "".join(pieces)
            for each in values:
                if isinstance(each, ast.FormattedValue):
                    yield from literals(each.value)
            return
    for child in ast.iter_child_nodes(node):
        yield from literals(child)
