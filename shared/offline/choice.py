"""Cut a question into requests, and choose a tool for each."""

from dataclasses import dataclass

from shared.offline import words
from shared.offline.arguments import Filled, Row, fill, missing
from shared.offline.schema import Tool
from shared.offline.words import ASKING, CHANGING, FILLER, JOINING, READING, Token, group

Request = tuple[Tool, Row]

_OPENS_QUESTION = group("is are do does did has have will any")
_OPENS_LOOKUP = READING - group("get give") | _OPENS_QUESTION
_POLITE = JOINING | group("please can could would you i want need like to hi hello hey now")
_PRONOUNS = group("it its there them")
_ARITHMETIC = group("calculate arithmetic math expression")


@dataclass(frozen=True)
class Match:
    tool: Tool
    filled: Filled
    shared: int  # Points for words in common.

    @property
    def complete(self) -> bool:
        return not missing(self.tool, self.filled.rows[0])

    @property
    def score(self) -> int:
        found = len(self.filled.rows[0]) + self.filled.sure
        return self.shared + found + 2 * self.complete - self.filled.unexplained


def plan(question: str, tools: list[Tool]) -> list[Request]:
    """Every call that the question asks for, with the values that it gives."""
    if not tools:
        return []
    requests: list[Request] = []
    for tokens, match in _clauses(question, tools):
        for row in match.filled.rows if match else ():
            assert match
            # "Where is order A1? Refund it."
            if requests and any(token.stem in _PRONOUNS for token in tokens):
                earlier = requests[-1][1]
                needed = [p.name for p in missing(match.tool, row)]
                row = row | {name: earlier[name] for name in needed if name in earlier}
            requests.append((match.tool, row))
    return requests


def _clauses(question: str, tools: list[Tool]) -> list[tuple[list[Token], Match | None]]:
    """Cut at each "and", comma and full stop, then rejoin what is no request of its own."""
    pieces: list[list[Token]] = [[]]
    names = {tool.name for tool in tools if not tool.name.isalpha()}
    for token in words.tokenize(question):
        if token.text in names and any(t.text in names for t in pieces[-1]):
            pieces.append([])
        pieces[-1].append(token)
        if token.stem in JOINING and len(pieces) < 30:
            pieces.append([])
    clauses: list[tuple[list[Token], Match | None]] = []
    for piece in (piece for piece in pieces if piece):
        match = _best(piece, question, tools)
        tokens, before = clauses[-1] if clauses else ([], None)
        if not tokens or (before and _stands_alone(piece, match, before, tools)):
            clauses.append((piece, match))
        elif match and match.complete and match.filled.rows[0] and not before:
            clauses[-1] = (piece, match)
        elif any(token.stem not in FILLER for token in piece):
            joined = _best(tokens + piece, question, [before.tool] if before else tools)
            clauses[-1] = (tokens + piece, joined or before or match)
        else:
            clauses[-1] = (tokens + piece, before)
    return clauses


def _stands_alone(
    piece: list[Token], match: Match | None, before: Match, tools: list[Tool]
) -> bool:
    opener = _opener(piece)
    if match is None:
        # A request that no tool covers must not lend its values to its neighbour.
        verb = opener in READING or any(opener in verbs for verbs in CHANGING)
        goes_on = any(t.stem == "about" or t.stem in before.tool.vocabulary for t in piece)
        return verb and not goes_on
    if match.tool is before.tool:
        return match.complete and before.complete and match.shared > 1
    opens = (
        opener in ASKING | _OPENS_QUESTION | match.tool.named or match.tool.name == piece[0].text
    )
    return match.shared > 1 and (match.complete or opens) or match.complete and opens


def _opener(tokens: list[Token]) -> str:
    return next((token.stem for token in tokens if token.stem not in _POLITE), "")


def _best(tokens: list[Token], question: str, tools: list[Tool]) -> Match | None:
    said = {token.stem for token in tokens if token.kind == "word"}
    if arithmetic := words.operations(tokens):
        said = said - {"tim"} | {words.stem(name) for name in arithmetic.values()}
    if arithmetic or {"*", "^"} & {token.text for token in tokens}:
        said |= _ARITHMETIC
    for verbs in CHANGING:
        if _opener(tokens) in verbs:
            said |= {f"~{verb}" for verb in verbs}
    matches = [match for tool in tools if (match := _match(tool, tokens, question, said))]
    return max(matches, key=lambda match: match.score, default=None)


def _match(tool: Tool, tokens: list[Token], question: str, said: set[str]) -> Match | None:
    given = {token.name.lower() for token in tokens if token.name}
    exact = any(token.text == tool.name for token in tokens)
    if exact and (given or not tool.name.isalpha()):
        return Match(tool, fill(tool, tokens, question), 100)
    shared = 3 * len(said & tool.named) + len(said & tool.described - tool.named)
    shared += 2 * sum(bool(given & {p.name.lower(), p.path[0].lower()}) for p in tool.parameters)
    # Without a shared word, only a telling value can point to the tool.
    telling = any(p.choices or p.pattern for p in tool.parameters)
    if not (shared or telling) or _contradicts(tool, tokens, said):
        return None
    filled = fill(tool, tokens, question)
    match = Match(tool, filled, shared + 2 * (bool(shared) and f"~{tool.verb}" in said))
    if given and shared:
        return match
    row, opener = filled.rows[0], _opener(tokens)
    asks = opener in _OPENS_QUESTION or opener in tool.vocabulary or f"~{tool.verb}" in said
    if filled.unexplained and not asks and not any(token.stem in ASKING for token in tokens):
        return match if shared > 3 and filled.sure else None
    if not shared:
        enough = filled.sure > 1 or any(t.kind == "code" for t in tokens) and filled.sure
        return (
            match if enough and match.complete and filled.unexplained <= filled.sure - 1 else None
        )
    # The fewer the signs that this tool is meant, the fewer stray words are forgiven.
    forgiven = len(said & (tool.named | tool.described)) - 1 + len(row) + 2 * filled.sure
    if not match.complete:
        forgiven += 2 * bool(said & tool.named)
    return match if filled.unexplained <= forgiven else None


def _contradicts(tool: Tool, tokens: list[Token], said: set[str]) -> bool:
    """Whether the request shares the tool's subject but wants something else done with it."""
    opener = _opener(tokens)
    if opener in words.NEGATING - group("disable exclude") or [t.stem for t in tokens[:2]] == [
        "do",
        "not",
    ]:
        return True
    meant = tool.verb in said or f"~{tool.verb}" in said
    if any(tool.verb in verbs for verbs in CHANGING) and not meant:
        risky = tool.verb in words.REMOVING | group("refund pay transfer")
        if opener in _OPENS_LOOKUP or (risky and opener not in tool.described - tool.named):
            return True
    changes = any(opener in verbs for verbs in CHANGING)
    choices = (
        {word for p in tool.parameters for c in p.choices for word in words.stems(str(c))}
        if changes
        else set()
    )
    return changes and not meant and opener not in tool.vocabulary | choices
