"""The offline model's rules. The cases in data/offline_cases.json are model-labelled."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.offline.rules import MAX_RESULT, NOTHING_TO_CALL, decide

SETS = json.loads((Path(__file__).parent / "data/offline_cases.json").read_text(encoding="utf-8"))
CASES = [(group["tools"], case) for group in SETS for case in group["cases"]]
TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def tool(name, description="", /, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return with_schema(name, schema, description)


def with_schema(name, schema, description=""):
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


WEATHER = tool("get_weather", "Get the weather in a city.", city=TEXT)
FIND = tool("get_order", "Look up an order.", order_id=TEXT)
REFUND = tool("refund_order", "Refund an order.", order_id=TEXT)
BUY = tool("create_order", "Order a product.", sku=TEXT, quantity=INTEGER | {"minimum": 1})


def user(text):
    return {"role": "user", "content": text}


def ask(messages, *tools, **options):
    messages = [user(messages)] if isinstance(messages, str) else messages
    return decide({"messages": messages, "tools": list(tools), **options})


def calls(reply):
    return [(call.name, json.loads(call.arguments)) for call in reply.calls]


def answered(reply, *results, first=0):
    """The messages that follow when the calls of a reply are run."""
    made = [
        {"id": f"c{n}", "function": {"name": call.name, "arguments": call.arguments}}
        for n, call in enumerate(reply.calls, first)
    ]
    pairs = zip(made, results, strict=True)
    returned = [{"role": "tool", "tool_call_id": c["id"], "content": text} for c, text in pairs]
    return [{"role": "assistant", "content": None, "tool_calls": made}, *returned]


def converse(tools, *questions):
    messages = []
    for question in questions:
        messages.append(user(question))
        reply = ask(messages, *tools)
        messages.append({"role": "assistant", "content": reply.text})
    return reply


def made_for(tools, case):
    return [{"name": name, "args": args} for name, args in calls(ask(case["question"], *tools))]


def test_cases_not_marked_as_known_misses_are_exactly_right():
    kept = [(tools, case) for tools, case in CASES if not case.get("known_miss")]
    assert [
        case["question"] for tools, case in kept if made_for(tools, case) != case["calls"]
    ] == []


def test_nine_in_ten_cases_are_right_and_at_most_one_in_twenty_has_a_wrong_call():
    results = [(made_for(tools, case), case["calls"]) for tools, case in CASES]
    right = sum(made == wanted for made, wanted in results)
    wrong = sum(any(call not in wanted for call in made) for made, wanted in results)
    assert right >= 0.9 * len(CASES)
    assert wrong <= 0.05 * len(CASES)


def test_with_nothing_to_call_it_says_how_to_get_a_real_model():
    assert "COURSE_PROVIDER in .env" in NOTHING_TO_CALL
    assert ask("Hello!", WEATHER).text == ask("Weather in Oslo?").text == NOTHING_TO_CALL


def test_a_missing_value_is_asked_for_by_tool_and_argument():
    reply = ask("What is the weather?", WEATHER)
    assert not reply.calls
    assert "get_weather" in reply.text
    assert "city=" in reply.text


@pytest.mark.parametrize("answer", ["city=Oslo", 'city="Oslo" please', "Oslo", "In Oslo."])
def test_the_answer_may_be_the_value_alone(answer):
    hotel = tool("find_hotel", city=TEXT)
    reply = converse([hotel, WEATHER], "What is the weather?", answer)
    assert calls(reply) == [("get_weather", {"city": "Oslo"})]


def test_values_are_kept_from_one_answer_to_the_next():
    trip = tool("book_trip", origin=TEXT, destination=TEXT, seats=INTEGER)
    reply = converse([trip], "Book a trip from St. Ives", "seats=2", "destination=Oslo")
    assert calls(reply) == [
        ("book_trip", {"origin": "St. Ives", "destination": "Oslo", "seats": 2})
    ]


def test_a_new_question_is_not_taken_as_the_missing_value():
    reply = converse([FIND, REFUND], "Refund my order", "Where is order A1001?")
    assert calls(reply) == [("get_order", {"order_id": "A1001"})]
    for answer in ("never mind", "No thanks", "Thanks!"):
        assert not converse([WEATHER], "What is the weather?", answer).calls


@pytest.mark.parametrize(
    "question", ["Where is order A1001?", "Do not refund order A1001", "Order A1001 is late."]
)
def test_a_tool_that_changes_things_is_not_called_unasked(question):
    assert not ask(question, REFUND).calls


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        (TEXT, "0150", "0150"),
        (TEXT, "New York", "New York"),
        (TEXT, "salt and pepper", "salt and pepper"),
        (TEXT, "Zürich.", "Zürich"),
        (TEXT, "القاهرة", "القاهرة"),
        (TEXT, "“a, b”", "a, b"),
        (TEXT, r'" a \"b\" "', ' a "b" '),
        (TEXT, "2 * (3 + 4)", "2 * (3 + 4)"),
        (INTEGER | {"minimum": 1}, "-5", -5),
        (INTEGER, "1,200", 1200),
        (INTEGER, "10 pens", 10),
        (TEXT | {"description": "An order id"}, "A1001 在哪里", "A1001"),
        (INTEGER, "many", "many"),
        (INTEGER, '"10"', "10"),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "boolean"}, "False", False),
        ({"enum": ["a", "b"]}, "c", "c"),
        ({"type": "array", "items": INTEGER}, "1,2", [1, 2]),
        ({"type": "array", "items": TEXT}, "['a', 'b']", ["a", "b"]),
        ({"type": "object"}, '{"a": [1, null]}', {"a": [1, None]}),
    ],
)
def test_name_equals_value_passes_through_unchecked(schema, written, value):
    assert calls(ask(f"x={written}", tool("run_it", x=schema))) == [("run_it", {"x": value})]


def test_references_and_nested_objects_are_followed():
    schema = {
        "properties": {"item": {"$ref": "#/$defs/Item"}},
        "required": ["item"],
        "$defs": {"Item": BUY["function"]["parameters"]},
    }
    reply = ask("Reserve 4 of PEN-01", with_schema("reserve", schema))
    assert calls(reply) == [("reserve", {"item": {"sku": "PEN-01", "quantity": 4}})]


def test_the_final_answer_holds_this_questions_results_and_errors():
    old = [user("Weather in Cairo?"), *answered(ask("Weather in Cairo?", WEATHER), "Hot", first=9)]
    question = "What is the weather in Oslo and where is order A1?"
    results = answered(ask(question, WEATHER, FIND), "Rain", [{"text": "Error: no\nsuch order"}])
    reply = ask([*old, user(question), *results], WEATHER, FIND)
    assert not reply.calls
    assert reply.text == "get_weather returned: Rain\nget_order returned: Error: no such order"


def test_a_long_result_is_clipped():
    results = answered(ask("Weather in Oslo?", WEATHER), "x" * 5000)
    assert ask([user("Weather in Oslo?"), *results], WEATHER).text.endswith(
        " " + "x" * MAX_RESULT + "..."
    )


def test_a_request_without_its_value_is_asked_for_after_the_others_are_answered():
    messages = [user("Where is my order, and what is the weather in Oslo?")]
    messages += answered(ask(messages, WEATHER, FIND), "Rain")
    text = ask(messages, WEATHER, FIND).text
    assert "Rain" in text
    assert "order_id=" in text
    messages += [{"role": "assistant", "content": text}, user("order_id=A1")]
    assert calls(ask(messages, WEATHER, FIND)) == [("get_order", {"order_id": "A1"})]


def test_without_parallel_calls_the_requests_take_turns():
    messages = [user("Weather in Oslo and Cairo?")]
    for turn, city in enumerate(["Oslo", "Cairo"]):
        reply = ask(messages, WEATHER, parallel_tool_calls=False)
        assert calls(reply) == [("get_weather", {"city": city})]
        messages += answered(reply, "Dry", first=turn)
    assert ask(messages, WEATHER, parallel_tool_calls=False).text.count("Dry") == 2


def test_tool_choice_is_obeyed_and_only_a_forced_call_gets_placeholders():
    assert not ask("Weather in Oslo?", WEATHER, tool_choice="none").calls
    forced = ask("Hello!", WEATHER, tool_choice="required")
    assert calls(forced) == [("get_weather", {"city": "unknown"})]
    choice = {"type": "function", "function": {"name": "create_order"}}
    named = ask("Is PEN-01 in the weather?", WEATHER, BUY, tool_choice=choice)
    assert calls(named) == [("create_order", {"sku": "PEN-01", "quantity": 0})]


def test_a_forced_call_after_results_prefers_a_tool_not_yet_used():
    messages = [user("Weather in Oslo?"), *answered(ask("Weather in Oslo?", WEATHER), "Rain")]
    reply = ask(messages, WEATHER, tool("Report", city=TEXT), tool_choice="required")
    assert calls(reply) == [("Report", {"city": "Oslo"})]


def test_older_messages_are_never_read():
    unreadable = [None] * 1000
    reply = ask([*unreadable, {"role": "assistant", "content": "Hi"}, user("city=Oslo")], WEATHER)
    assert calls(reply) == [("get_weather", {"city": "Oslo"})]


@pytest.mark.parametrize("unit", ["a", "1", "1,", "'a ", "“", "a.", "a=[", "x=", "(", "weather, "])
def test_very_long_odd_text_gets_a_reply(unit):
    slow = tool("get_code", code=TEXT | {"pattern": "(a+)+$b"})
    reply = ask("get the code " + unit * 20_000, WEATHER, slow)
    assert reply.text or reply.calls


NAMES = st.sampled_from(["city", "query", "a", "a.b", "order_id", "to", "expression", "", "名"])
LEAVES = st.none() | st.booleans() | st.integers() | NAMES
JSON = st.recursive(
    LEAVES, lambda j: st.lists(j, max_size=2) | st.dictionaries(NAMES, j, max_size=2)
)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "array", "object", "null"])


def schemas(inner):
    fields = {
        "type": TYPES | st.lists(TYPES, max_size=2),
        "properties": st.dictionaries(NAMES, inner, max_size=3),
        "required": st.lists(NAMES, max_size=3),
        "items": inner,
        "anyOf": st.lists(inner, max_size=2),
        "enum": st.lists(JSON, max_size=2),
        "$ref": st.sampled_from(["#", "#/properties/a", "#/nowhere"]),
        "pattern": st.sampled_from([r"^A\d+$", "(", ""]),
        "description": st.sampled_from(["Id such as A-1", "e.g.", ":"]),
    }
    field = st.one_of(st.tuples(st.just(key), value | LEAVES) for key, value in fields.items())
    return st.lists(field, max_size=4).map(dict)


SCHEMAS = st.recursive(st.booleans() | st.just(TEXT), schemas, max_leaves=6)
PHRASES = "find|things|find_things|and|,|?|in Oslo|A-1|2|-3.5|*|about|from|a=|city=|a.b=|\"|'|[|{"
QUESTIONS = st.lists(st.sampled_from(PHRASES.split("|")) | st.text(max_size=5), max_size=12)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    SCHEMAS
    | st.dictionaries(NAMES, SCHEMAS, max_size=3).map(
        lambda properties: {"properties": properties, "required": list(properties)}
    ),
    QUESTIONS.map(" ".join),
    st.sampled_from(["auto", "none", "required"]),
)
def test_any_schema_and_question_give_a_well_formed_reply(schema, question, choice):
    offered = with_schema("find_things", schema)
    reply = ask(question, offered, tool_choice=choice)
    assert reply == ask(question, offered, tool_choice=choice)
    assert bool(reply.text) != bool(reply.calls)
    assert choice == "auto" or bool(reply.calls) == (choice == "required")
    for name, arguments in calls(reply):
        assert name == "find_things"
        assert isinstance(arguments, dict)
        json.dumps(arguments, allow_nan=False)
