"""Checks for lesson 07: Command and state."""

import re
from collections.abc import Callable
from typing import Any

from langgraph.errors import InvalidUpdateError

from shared.exercises import kit
from shared.exercises.kit import (
    Ask,
    Case,
    Criteria,
    Criterion,
    Json,
    Restart,
    Run,
    call,
    criterion,
    exercise,
)

MISSING_KEY = (
    "A key is kept only if a Command updates it, spelt as in the class that "
    "create_agent has as its state_schema."
)


def _advice_for_error(run: Run) -> str:
    if isinstance(run.error, InvalidUpdateError):
        return "A key that parallel calls write needs a reducer."
    if type(run.error) is not ValueError:
        return ""
    if not run.requests:
        return "Is a reducer the cause? Wrap a built-in such as max in a function of two arguments."
    return (
        "A Command must answer its call: a ToolMessage with runtime.tool_call_id, "
        'in a list under "messages".'
    )


def _state_is(text: str, run: Run, wanted: Json, advice: str, **details: Any) -> Criterion:
    """A criterion on the final state. The advice is for keys that hold the wrong values."""
    found = {key: run.state[key] for key in wanted if key in run.state}
    if not run.ok:
        advice = _advice_for_error(run)
    elif found.keys() != wanted.keys():
        advice = MISSING_KEY
    got = f"{run}\nthe state has {found or 'none of these keys'}" if run.ok else run
    met = run.ok and found == wanted
    return criterion(text, met, expected=wanted, got=got, advice=advice, **details)


class _SavedState(kit.World):
    """Saves the agent's state between runs, as an application would."""

    def build(self, answer: Any, model: Any) -> Any:
        return answer(model).copy({"checkpointer": self.saver})

    def facts(self, run: Run) -> Json:
        return {key: run.state.get(key) for key in ("total", "items", "largest", "lines")}


ONLY_STATE = (
    "Keep the values only in the state. "
    "A Python variable is shared by all conversations, and is lost at a restart."
)
NOTES: kit.Table = [
    ("The note is in the result", ["Happy birthday, Kim"]),
    ("A later note replaces it", ["Get well soon", "Welcome back"]),
]


@exercise(
    "07.1",
    kit.BUILD,
    hints=(
        "Run the agent with a scripted call. When the error has gone, print the result's keys.",
        "A Command has to answer its call, for which the tool needs the call's id. Then compare "
        "the key in the update with the class, and ask how the agent would know of that class.",
    ),
)
def gift_note(build: Callable[[Any], Any]) -> Criteria:
    for text, notes in NOTES:
        run = kit.start(build, *[call("set_gift_note", text=note) for note in notes], "Done.").ask()
        given = f"set_gift_note with {', then '.join(map(repr, notes))}"
        advice = (
            "The run ended on the tool, so the model had no second turn. Leave out return_direct."
            if run.messages and run.messages[-1].type == "tool"
            else "The key should hold the latest text and nothing else."
        )
        wanted = {"gift_note": notes[-1]}
        yield _state_is(text, run, wanted, advice, given=given, essential=not run.ok)
    yield criterion(
        "The model reads a confirmation",
        run.worked and all(message.text.strip() for message in run.tool_messages),
        expected="some text in each ToolMessage",
        got=run,
    )


# fmt: off
PREDICTIONS: kit.Table = [
    ("The keys of the result", "keys", {"messages", "parcels", "stops"},
     "a list of keys, in any order",
     "Which keys does RouteState declare, and which does it inherit?"),
    ("The stops", "stops", ["Oslo", "Lisbon", "Cairo"], "a list of cities, in order",
     "The reducer joins each update to the list that the run started with."),
    ("The parcels, with the calls in one reply", "parcels_together", 11, "a whole number",
     "The reducer adds whatever the tool returns. What does each call read, and what is added?"),
    ("The parcels, with the calls in turn", "parcels_in_turn", 15, "a whole number",
     "The reducer adds whatever the tool returns. The second call reads what the first one left."),
]
# fmt: on


@exercise(
    "07.2",
    kit.value(dict),
    hints=(
        "For each key, write down what each call returns. Then apply the key's reducer to the "
        "current value and each update, one at a time.",
        "Calls in one reply all read the state from before that reply. A call in a later reply "
        "reads what the reducer made of the earlier one. Only declared keys are kept.",
    ),
)
def prediction(answer: dict[str, Any]) -> Criteria:
    yield from kit.predictions(answer, PREDICTIONS)


TAXI = call("add_expense", item="taxi", euros=30)
LUNCH = call("add_expense", item="lunch", euros=12)
STAMPS = call("add_expense", item="stamps", euros=5)
HOTEL = {"total": 90, "items": ["hotel"], "largest": 90}
SNACKS = {"total": 20, "items": ["tea", "lunch"], "largest": 12}
# Each row: criterion, input in words, first state, the model's replies, final state.
# fmt: off
CLAIMS: kit.Table = [
    ("Successive calls add up", "lunch 12, then taxi 30",
     {}, [LUNCH, TAXI], {"total": 42, "items": ["lunch", "taxi"], "largest": 30}),
    ("Parallel calls add up", "taxi 30 and lunch 12 in one reply",
     {}, [[TAXI, LUNCH]], {"total": 42, "items": ["taxi", "lunch"], "largest": 30}),
    ("A claim that has already begun is continued",
     f"the state {HOTEL}; taxi 30 and lunch 12 in one reply, then stamps 5",
     HOTEL, [[TAXI, LUNCH], STAMPS],
     {"total": 137, "items": ["hotel", "taxi", "lunch", "stamps"], "largest": 90}),
    ("A repeated receipt counts again, and a larger one takes the lead",
     f"the state {SNACKS}; lunch 12, taxi 30 and lunch 12 in one reply",
     SNACKS, [[LUNCH, TAXI, LUNCH]],
     {"total": 74, "items": ["tea", "lunch", "lunch", "taxi", "lunch"], "largest": 30}),
]
SAVED_CLAIMS = [
    Case("Two claims on one agent stay apart", [Ask(TAXI), Ask(LUNCH, thread="other")],
         {"total": 12, "items": ["lunch"], "largest": 12}, advice=ONLY_STATE),
    Case("A claim goes on after a restart", [Ask(TAXI), Restart(), Ask(LUNCH)],
         {"total": 42, "items": ["taxi", "lunch"], "largest": 30}, advice=ONLY_STATE),
]
# fmt: on


@exercise(
    "07.3",
    kit.BUILD,
    hints=(
        "Each key needs a reducer, and not all need the same one. Once they have them, think "
        "again about what the tool should return.",
        "Let the tool report only this receipt, without reading the state. For the largest "
        "amount, write a function of the current value and the new one.",
    ),
)
def claim(build: Callable[[Any], Any]) -> Criteria:
    advice = (
        "With a reducer that adds, return the change and not the new total. "
        "The largest amount needs a reducer that compares."
    )
    for text, given, state, replies, wanted in CLAIMS:
        run = kit.start(build, *replies, "Done.").ask(state=state)
        yield _state_is(text, run, wanted, advice, given=given, essential=True)
    yield from kit.scenarios(build, _SavedState(), SAVED_CLAIMS)


def _line(sku: str, quantity: int) -> Any:
    return call("add_line", sku=sku, quantity=quantity)


FINISH = call("finish_quote")
WRONG_LINES = (
    "The reducer must add the quantities of one code, and each call return only its own. "
    "It must build a new dictionary: one that changes the current one counts twice."
)
WRONG_TOTAL = "The lines are right. The total is their price, and replaces any earlier total."
# The columns are those of CLAIMS.
# fmt: off
QUOTES: kit.Table = [
    ("Parallel lines are merged and priced",
     "2 PEN-01, 1 INK-03 and 4 PEN-01 in one reply, then finish_quote",
     {}, [[_line("PEN-01", 2), _line("INK-03", 1), _line("PEN-01", 4)], FINISH],
     {"lines": {"PEN-01": 6, "INK-03": 1}, "total": 38}),
    ("A quote that has already begun is continued",
     "5 PAD-02 and a total of 15 at the start; 2 PAD-02, then 3 INK-03, then finish_quote",
     {"lines": {"PAD-02": 5}, "total": 15}, [_line("PAD-02", 2), _line("INK-03", 3), FINISH],
     {"lines": {"PAD-02": 7, "INK-03": 3}, "total": 45}),
    ("The same line twice counts twice, and earlier lines are priced too",
     "2 INK-03 and a total of 16 at the start; 3 PAD-02 twice in one reply, then finish_quote",
     {"lines": {"INK-03": 2}, "total": 16}, [[_line("PAD-02", 3), _line("PAD-02", 3)], FINISH],
     {"lines": {"INK-03": 2, "PAD-02": 6}, "total": 34}),
]
SAVED_QUOTES = [
    Case("Two quotes on one agent stay apart",
         [Ask(_line("PEN-01", 2)), Ask(_line("INK-03", 1), FINISH, thread="other")],
         {"lines": {"INK-03": 1}, "total": 8}, advice=ONLY_STATE),
    Case("A quote goes on after a restart",
         [Ask(_line("PEN-01", 2)), Restart(), Ask(_line("INK-03", 1), FINISH)],
         {"lines": {"PEN-01": 2, "INK-03": 1}, "total": 18}, advice=ONLY_STATE),
]
# fmt: on


def _differs(text: str, success: str) -> bool:
    """Whether the text is a message of its own, and not the success message with other values."""
    form, usual = (re.sub(r"[A-Z]{3}-\d+|[\d.]+", "", each).strip() for each in (text, success))
    return form not in ("", "null", usual)


@exercise(
    "07.4",
    kit.BUILD,
    hints=(
        "Start with the state: which key can parallel calls write, and how should two updates "
        "combine? Try that function on two dictionaries before you write the tools.",
        "Have add_line return a dictionary of one entry, and a reducer add its quantity to the "
        "current one. finish_quote reads runtime.state, and is a direct tool.",
    ),
)
def quote(build: Callable[[Any], Any]) -> Criteria:
    def play(state: Json, *replies: Any) -> Run:
        return kit.start(build, *replies, "Done.").ask(state=state)

    run = play({})
    offered = {name: sorted(schema.parameters) for name, schema in run.schemas.items()}
    wanted: Json = {"add_line": ["quantity", "sku"], "finish_quote": []}
    yield criterion(
        "The model is offered the two tools, with the task's arguments",
        offered == wanted,
        expected=wanted,
        got=f"the model sees {offered}" if run.requests else run,
        advice=_advice_for_error(run),
        essential=True,
    )
    for text, given, state, replies, wanted in QUOTES:
        run = play(state, *replies)
        advice = WRONG_TOTAL if run.state.get("lines") == wanted["lines"] else WRONG_LINES
        yield _state_is(text, run, wanted, advice, given=given, essential=True)
        yield criterion(
            f"The run ends on finish_quote's message, which states {wanted['total']}",
            len(run.requests) == len(replies) and kit.has_number(run.answer, wanted["total"]),
            given=given,
            expected=f"a last message with {wanted['total']}, and no model call after it",
            got=f"the last message is of the type {run.messages[-1].type}: {run.answer!r}",
            advice="A tool with return_direct=True can return a Command too.",
        )
    added, finished = run.tool_messages[0].text, run.answer
    run = play({}, _line("GLU-09", 1), FINISH)
    results = (message.text for message in run.tool_messages)
    line_result, quote_result = next(results, ""), next(results, "")
    yield criterion(
        "An unknown code changes nothing, and the model is told",
        _differs(line_result, added) and not run.state.get("lines"),
        given="1 GLU-09",
        expected="no lines, and a message that differs from the one for an added line",
        got=f"{run}\nthe lines are {run.state.get('lines')}",
    )
    yield criterion(
        "With no lines, there is no quote",
        run.ok and _differs(quote_result, finished) and not run.state.get("total"),
        given="finish_quote, with no lines",
        expected="no total, and a message that differs from the one for a finished quote",
        got=run,
    )
    # A total with a reducer is 0 by default. Start at 15, so that a write of 0 can be seen.
    state = {"lines": {}, "total": 15}
    text, advice = "With no lines, the total is not written", "Return only a message."
    yield _state_is(text, play(state, FINISH), {"total": 15}, advice, given=state)
    yield from kit.scenarios(build, _SavedState(), SAVED_QUOTES)
