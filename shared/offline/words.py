"""The little English that the offline model knows, and how it cuts a question into tokens."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    """Give "translate", "translating" and "translations" one spelling."""
    word = re.sub(r"['’](s|m|d|ll|re|ve)$|(?<=^e)-", "", word.lower())
    if word in ("called", "named", "titled", "news"):  # Not the same as "call" or "new".
        return word
    word = re.sub(r"(?<=\w\w)ies$", "y", word)
    word = re.sub(r"(?<=\w\w[^su])s$", "", word)
    word = re.sub(r"(?<=\w{3})(ing|ed)$|(?<=\w{5})(ion|er|or)$", "", word)
    word = re.sub(r"(?<=\w{3})(?<!^not)(?<!^them)e$", "", word)
    return re.sub(r"(?<=\w\w)([a-z])\1$", r"\1", word)


@lru_cache(maxsize=1024)
def stems(text: str) -> tuple[str, ...]:
    """The stems of prose or of a snake_case or camelCase name, in order."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", text)
    return tuple(stem(word) for word in re.findall(r"(?:\b[Ee]-)?[^\W_]+", spaced))


@lru_cache(maxsize=256)
def group(text: str) -> frozenset[str]:
    return frozenset(stem(word) for word in text.split())


JOINING = group(", . ; ? ! and or also then")
LINKING = group("about as at by for from in into of on to with called named titled saying :")
ARTICLES = group("a an the my our your some")
NEGATING = group("no not never without don't don’t dont exclude disable off false")
READING = group("what where when who which how why show list check get find look tell give see")
ASKING = READING | group("please want need know fetch lookup retrieve can could would let ?")
FILLER = (JOINING | LINKING | ARTICLES | NEGATING | ASKING) | group(
    "i me we us you it its they them he she his her their this that these those there here am is "
    "are was were be been do does did has have had will should may must if so but than up out any "
    "all each every both many much more very just still again too now right currently today "
    "tomorrow tonight moment general given use using like thanks hello hi hey ok okay yes"
)
# Verbs that change something. Those in one group mean the same.
REMOVING = group("delete remove cancel erase forget drop clear")
MAKING = group("create add make place book reserve schedule set save write put buy remember")
UPDATING = group("update change edit set rename move turn switch")
CHANGING = (REMOVING, MAKING, UPDATING, *map(group, ["send email", "refund", "pay transfer"]))

_NUMERALS = "zero one two three four five six seven eight nine ten eleven twelve"
NUMERALS = {word: number for number, word in enumerate(_NUMERALS.split())}
OPERATIONS = {
    "add": ("add", "+", "plus", "sum"),
    "subtract": ("subtract", "-", "minus", "difference"),
    "multiply": ("multiply", "*", "x", "×", "times", "product"),
    "divide": ("divide", "/", "÷", "divided"),
}

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ary|ber)|ch|il|e|y|ust)?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_CJK = r"\u3040-\u30ff\u3400-\u9fff"  # Written without spaces, so a change of script ends a word.
# The first alternative that fits names the kind. A number may touch its unit, as in "5km".
# Atomic groups stand for possessive repeats, which Python 3.11.2 matches wrongly.
_TOKEN = re.compile(
    rf"""(?P<quoted>"[^"]*"|“[^“”]*”|‘[^‘’]*’|`[^`]*`|(?<!\w)'(?>(?:[^']|(?<=\w)'(?=\w))*)'(?!\w))
    |(?P<url>(?:https?://|www\.)\S*[\w/])
    |(?P<date>(?:\d{{4}}-\d\d-\d\d(?:T[\d:]+Z?)?|\d\d?/\d\d?/\d{{4}}|(?:to|yester)day|tomorrow
        |(?:next\ )?(?:mon|tues|wednes|thurs|fri|satur|sun)day
        |(?:{_DAY}\ {_MONTH}|{_MONTH}\ {_DAY})(?:,?\ \d{{4}})?)(?![\w'’]|\.\w))
    |(?P<time>(?:\d\d?(?::\d\d)?\ ?[ap]m|\d\d?:\d\d|noon|midnight)\b)
    |(?P<code>(?<!\S)\+\d{{7,}})
    |(?P<number>(?:(?<![\w)])-)?(?>\d{{1,3}}(?:,\d{{3}}){{1,9}}(?!\d)|\d{{1,30}}|(?<!\w)(?=\.\d))
        (?>\.\d{{1,30}})?(?:(?=(?-i:[a-z]{{1,3}})\b)|(?![^\W{_CJK}]|[.@]\w|-\d{{3}})))
    |(?P<word>[{_CJK}]+|(?-i:St|Dr|Mrs?|Ms)\.
        |(?:(?<!\S)[~.]{{0,2}}/)?[^\W{_CJK}](?>(?:[-.'’@+/\\]?[^\W{_CJK}])*))
    |(?P<mark>\S|\n)""",
    re.VERBOSE | re.IGNORECASE,
)
_EQUALS = re.compile(r" ?[=＝](?!=) ?")
# An unquoted value runs to punctuation, the next name= or tool_name, or a further request.
_VALUE_END = re.compile(
    r"[,.?!)](?:\s|$)|[;\n，。？]|$|\s(?:please\b|(?:and|then|also)\s\S+\s|[\w.-]+ ?[=＝]|[a-z]+_)"
)
_MARKS = {"\n": ".", "。": ".", "，": ",", "？": "?", "%": "percent", "€": "$", "£": "$"}
MAX_TOKENS = 300


@dataclass(frozen=True)
class Token:
    kind: str  # A group of _TOKEN, or "email", "file" or "given" (name=value).
    text: str
    stem: str
    start: int
    end: int
    name: str = ""  # The left side of name=value.


def tokenize(text: str) -> list[Token]:
    tokens: list[Token] = []
    position = 0
    while len(tokens) < MAX_TOKENS and (match := _TOKEN.search(text, position)):
        kind, word, position = match.lastgroup or "", match[0], match.end()
        if kind == "word" and (equals := _EQUALS.match(text, position)):
            position = _end_of_value(text, equals.end())
            value = text[equals.end() : position].strip()
            tokens.append(Token("given", value, "", match.start(), position, name=word))
            continue
        if kind == "word":
            kind = _kind_of_word(word)
        root = _MARKS.get(word) or stem(word[:60])
        tokens.append(Token(kind, word, root, match.start(), position))
    return tokens


def _kind_of_word(word: str) -> str:
    if "@" in word:
        return "email"
    if re.search(r"\.[a-z]\w{1,4}$|[/\\]", word):
        return "file"
    return "code" if re.search(r"\d", word) else "word"


def _end_of_value(text: str, start: int) -> int:
    if text.startswith(('"', "[", "{"), start):
        try:
            return json.JSONDecoder().raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            closer = {"[": "]", "{": "}"}.get(text[start], '"')
            return text.find(closer, start + 1) + 1 or len(text)
    first = _TOKEN.match(text, start)
    if first and first.lastgroup == "quoted":
        return first.end()
    end = _VALUE_END.search(text, start)
    stop = end.start() if end else len(text)
    # "(2+3)" keeps its bracket, and add(a=1, b=2) does not give it to b.
    return stop + (text.startswith(")", stop) and "(" in text[start:stop])


def operations(tokens: list[Token]) -> dict[int, str]:
    """Where the question names arithmetic. "times" means it only beside two numbers."""
    if sum(token.kind == "number" or token.text in NUMERALS for token in tokens) < 2:
        return {}
    return {
        index: name
        for index, token in enumerate(tokens)
        for name, spellings in OPERATIONS.items()
        if token.text.lower() in spellings
    }
