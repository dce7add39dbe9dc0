"""What a merge needs to know about the Python in a cell."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cache

_MAGIC = re.compile(r"^([ \t]*)([%!][A-Za-z%].*)$", re.MULTILINE)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SCOPES = (*_DEFINITIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def parse(source: str) -> ast.Module | None:
    """The syntax tree, or None for invalid code. A command such as `%env` becomes a string."""
    for text in (source, _MAGIC.sub(lambda found: found[1] + repr(found[2]), source)):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(text)
        except (SyntaxError, ValueError):
            continue
    return None


def is_same_code(one: str, other: str) -> bool:
    """Whether they differ only in comments and layout."""
    first, second = parse(one), parse(other)
    return bool(first and second and ast.dump(first) == ast.dump(second))


def is_comment(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


@cache
def defined_names(source: str) -> frozenset[str]:
    tree = parse(source)
    return frozenset(_defined(tree) if tree else ())


@cache
def used_names(source: str) -> frozenset[str]:
    """The names that it reads and does not define."""
    tree = parse(source)
    return frozenset(_used(tree) if tree else ()) - defined_names(source)


def lost_definitions(source: str, earlier: Sequence[str], known: set[str]) -> list[str]:
    """The statements of the `earlier` cells that define what `source` uses and nothing defines."""
    wanted = used_names(source) - known
    found = []
    for text in reversed(earlier):
        module = parse(text) if wanted & defined_names(text) else None
        for statement in reversed(module.body if module else []):
            if names := wanted.intersection(_defined(statement)):
                wanted = (wanted - names) | (_used(statement) - known)
                if isinstance(statement, ast.Import | ast.ImportFrom):
                    # Keep only the needed names of the import, because the others may no longer
                    # exist.
                    statement.names = [n for n in statement.names if names & set(_defined(n))]
                found.append(ast.unparse(statement))
    return found[::-1]


def _defined(node: ast.AST) -> Iterator[str]:
    """The names that this defines in the scope that it is in."""
    if isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.arg):
        yield node.arg
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif isinstance(node, _DEFINITIONS):
        yield node.name
    elif not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _defined(child)


def _used(node: ast.AST) -> set[str]:
    """The names that this takes from the scope that it is in."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    children = list(ast.iter_child_nodes(node))
    own = {n for child in children for n in _defined(child)} if isinstance(node, _SCOPES) else set()
    return {name for child in children for name in _used(child)} - own
