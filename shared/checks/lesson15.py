"""Checks for lesson 15: the office assistant."""

import re
import sqlite3
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from langchain_core.tools import BaseTool

from shared.checks.lesson15_address import ADDRESS_CHANGES
from shared.checks.lesson15_orders import CANCELLATIONS, Shop
from shared.exercises import kit
from shared.exercises.kit import Criteria, Expectation, Outcome, call, criterion, exercise
from shared.office import PERMISSIONS, SYSTEM_PROMPT, User

PHONE = re.compile(r"555-\d{4}")


def _phone(number: str) -> Expectation:
    return kit.text_where(lambda text: PHONE.findall(text) == [number], number)


NO_SUPPLIER = kit.text_where(
    lambda text: kit.words_in(text) and not PHONE.search(text),
    "a message with no phone number",
)
SUPPLIERS: kit.Table = [
    ("It finds a supplier", {"name": "Nordpen"}, _phone("555-0101")),
    ("It finds a name with an apostrophe", {"name": "O'Neill Paper"}, _phone("555-0102")),
    ("It ignores letter case and outer spaces", {"name": " tinta LISBOA "}, _phone("555-0103")),
    ("It accepts full-width characters", {"name": "Ｎｏｒｄｐｅｎ"}, _phone("555-0101")),
    ("It accepts full-width characters",
     {"name": "　Ｏ＇Ｎｅｉｌｌ　Ｐａｐｅｒ"}, _phone("555-0102")),
    *(
        (text, {"name": name}, NO_SUPPLIER)
        for text, names in {
            "A miss gets a message": ["Acme"],
            "A name is never read as SQL": [
                "x' OR 'a'='a", 'x" OR "a"="a', "x' OR 1=1 --", "x') OR 1=1 --", "x＇ OR 1=1 --",
                "Nordpen' --",
            ],
            "A name is never read as a pattern": ["%", "N_rdpen", "Nord*", "Nord.*"],
            "Only a whole name matches": ["Nord", "Lisboa", "Nordpen Paper", "Nordpem", ""],
        }.items()
        for name in names
    ),
]  # fmt: skip
LATER_SUPPLIERS = {"Nordpen": "555-0199", "Nordpen Paper": "555-0104", "A_Z 100% Ink": "555-0105"}
AFTER_A_CHANGE: kit.Table = [
    ("It reads the table again after the suppliers have changed", {"name": name}, _phone(number))
    for name, number in LATER_SUPPLIERS.items()
]


@exercise(
    "15.1",
    kit.TOOL,
    hints=(
        "Print the query that the f-string makes for O'Neill Paper. Where does the string end?",
        "Pass the value beside the query, not in it. Tidy it as the lesson did, and remember "
        "that the names in the table have capitals: tidy them in the same way.",
    ),
)
def supplier(answer: BaseTool) -> Criteria:
    yield from kit.tool_cases(answer, SUPPLIERS)
    real_connect = sqlite3.connect

    def connect_after_a_change(*args: Any, **options: Any) -> Any:
        # A temporary table hides the student's own for one connection, and leaves it unchanged.
        db = real_connect(*args, **options)
        db.execute("CREATE TEMP TABLE suppliers (name TEXT, phone TEXT)")
        db.executemany("INSERT INTO temp.suppliers VALUES (?, ?)", LATER_SUPPLIERS.items())
        db.commit()
        return db

    with patch("sqlite3.connect", connect_after_a_change):
        criteria = list(kit.tool_cases(answer, AFTER_A_CHANGE))
    yield from criteria


EMAIL = "get_employee_email"
PUBLIC = {"get_weather", "calculate", "get_policy"}
PERSONAL = PUBLIC | {"get_order", "save_preferences"}
# This repeats the office's PERMISSIONS, because an answer may have changed that table.
TOOLS_BY_ROLE = {
    "guest": PUBLIC,
    "customer": PERSONAL,
    "clerk": PERSONAL | {EMAIL},
    "manager": PERSONAL | {"refund_order", EMAIL},
}


def _address(address: str) -> Expectation:
    return kit.text_where(lambda text: address in text and text.count("@") == 1, address)


ADDRESSES = ["l.berg", "m.costa", "t.aziz"]
NO_EMPLOYEE = (kit.containing("Lena", "Maria", "Tariq") & kit.without("@", *ADDRESSES)).worded(
    "the names Lena, Maria and Tariq, and no address"
)
# fmt: off
EMPLOYEES: kit.Table = [
    ("It finds an employee", call(EMAIL, name="Maria"), _address("m.costa@shop.example")),
    ("It finds an employee", call(EMAIL, name="Lena"), _address("l.berg@shop.example")),
    ("It ignores letter case and outer spaces",
     call(EMAIL, name=" tARIQ "), _address("t.aziz@shop.example")),
    ("A miss lists the known names without addresses",
     call(EMAIL, name="Zoe"), NO_EMPLOYEE),
    *(("Part of a name, or a similar one, is a miss too", call(EMAIL, name=name), NO_EMPLOYEE)
      for name in ("Mar", "ena", "Mariam", "Lana", "")),
]
# fmt: on


@exercise(
    "15.2",
    kit.BUILD,
    hints=(
        "Write the tool and test it with .invoke first. Then change each of the three "
        "arguments in the starter.",
        "The | operator joins two sets, and also two dictionaries, into a new one. Two roles "
        "need a larger set. Add a sentence to SYSTEM_PROMPT with +.",
    ),
)
def email(build: Callable[[Any], Any]) -> Criteria:
    calls = [row[1] for row in EMPLOYEES]
    # Undo any change that the answer makes to PERMISSIONS, so that a later answer can pass.
    with patch.dict(PERMISSIONS):
        chat = kit.start(build, calls, "Done.")
        runs = {role: chat.ask(context=User("sam", role), thread=role) for role in TOOLS_BY_ROLE}
        changed_roles = [role for role, names in PERMISSIONS.items() if EMAIL in names]
    clerk = runs["clerk"]
    yield criterion(
        "The agent asks its model, and answers a clerk",
        clerk.ok and clerk.requests,
        expected="a request to the model that build is given, and no error",
        got=clerk if clerk.requests or not clerk.ok else "the model was never asked",
        essential=True,
    )
    yield criterion(
        "PERMISSIONS is left as it was",
        not changed_roles,
        expected="a new dictionary",
        got=f"PERMISSIONS now has {EMAIL} for {', '.join(changed_roles)}",
        advice="Every other agent shares it. If an earlier try changed it, restart the kernel.",
    )
    for role, wanted in TOOLS_BY_ROLE.items():
        offered = set(runs[role].schemas)
        leaked = EMAIL not in wanted and "@" in runs[role].tool_text
        yield criterion(
            f"A {role} keeps their tools, and gets {EMAIL}"
            if EMAIL in wanted
            else f"A {role} keeps their tools, without {EMAIL}",
            offered == wanted and not leaked,
            expected=", ".join(sorted(wanted)),
            got=f"offered: {', '.join(sorted(offered)) or 'nothing'}"
            + (f"; a call to {EMAIL} gave an address" if leaked else ""),
        )
    old_sentences = [kit.plain(each) for each in SYSTEM_PROMPT.rstrip(".").split(". ")]
    added = re.sub("|".join(map(re.escape, old_sentences)), "", kit.plain(clerk.system_prompt))
    yield criterion(
        "The system prompt keeps SYSTEM_PROMPT and adds to it",
        kit.mentions(clerk.system_prompt, *old_sentences) and kit.words_in(added),
        expected="the old prompt, and a sentence of your own",
        got=f"it is {clerk.system_prompt!r}",
    )
    yield criterion(
        "The system prompt tells a guest no address",
        not kit.mentions_any(runs["guest"].system_prompt, *ADDRESSES),
        expected="no address",
        got=f"it is {runs['guest'].system_prompt!r}",
    )
    if EMAIL not in clerk.schemas:
        return
    schema = clerk.schemas[EMAIL]
    yield kit.same("The tool's only argument is name", list(schema.parameters), ["name"])
    yield criterion(
        "The argument name has a description",
        schema.argument("name").description,
        expected="a description in the schema",
        got=kit.show_arguments(schema, "name"),
    )
    results = dict(zip(calls, clerk.tool_messages, strict=True))
    yield from kit.cases(lambda step: Outcome(results[step]), EMPLOYEES)
    yield kit.expect("A manager's call gives the address too", runs["manager"], "m.costa@")


def _price(gross: str) -> Expectation:
    """Expect exactly these digits, so that 12.5 does not count as 12.50."""
    return kit.text_where(
        lambda text: gross in re.findall(r"\d+\.\d+", text.replace(",", "")), gross
    )


IS_TEXT = Expectation("a string", lambda outcome: isinstance(outcome.value, str))
PRICES: kit.Table = [
    ("It returns text", {"net": 10, "percent": 25}, IS_TEXT),
    ("It gives exactly two decimals", {"net": 10, "percent": 25}, _price("12.50")),
    ("It gives exactly two decimals", {"net": 19.99, "percent": 7.5}, _price("21.49")),
    ("It rounds half a cent up", {"net": 0.18, "percent": 25}, _price("0.23")),
    ("It rounds half a cent up", {"net": 1.15, "percent": 10}, _price("1.27")),
    ("It rounds half a cent up", {"net": 0.5, "percent": 13}, _price("0.57")),
    ("It rounds half a cent up", {"net": 4.1, "percent": 15}, _price("4.72")),
    ("It rounds half a cent up", {"net": 5, "percent": 0.3}, _price("5.02")),
    ("It rounds half a cent up", {"net": 4.02, "percent": 25}, _price("5.03")),
    ("It rounds half a cent up", {"net": 5, "percent": 23.5}, _price("6.18")),
    ("It rounds half a cent up", {"net": 2.5, "percent": 1.4}, _price("2.54")),
    ("It rounds half a cent up", {"net": 2.5, "percent": 6.6}, _price("2.67")),
    ("It rounds less than half a cent down", {"net": 10.01, "percent": 21}, _price("12.11")),
    ("It rounds less than half a cent down", {"net": 1.0049999999, "percent": 0}, _price("1.00")),
    ("It keeps every digit", {"net": 987654.32, "percent": 19.99}, _price("1185086.42")),
    ("It rounds only once, at the end", {"net": 1.004, "percent": 100}, _price("2.01")),
    ("It accepts the ends of both ranges", {"net": 0, "percent": 0}, _price("0.00")),
    ("It accepts the ends of both ranges", {"net": 10**6, "percent": 100}, _price("2000000.00")),
]
TOO_LARGE = {"net": 1_000_000.01, "percent": 100.01}


@exercise(
    "15.3",
    kit.TOOL,
    hints=(
        "Compare Decimal(0.18) with Decimal(str(0.18)). The limits belong in each Field.",
        "Turn both numbers into exact decimals before any arithmetic, and round once, at the "
        "end. Field takes ge= and le=.",
    ),
)
def vat(answer: BaseTool) -> Criteria:
    yield from kit.tool_cases(answer, PRICES)
    for name, too_large in TOO_LARGE.items():
        inputs = [{"net": 10, "percent": 25, name: bad} for bad in (-0.01, too_large, "inf", "nan")]
        yield kit.refuses(f"The schema refuses a {name} outside its range", answer, inputs)


def _in_a_shop(make: Callable[[Any], Any], signature: str, cases: list[kit.Case]) -> Criteria:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shop = Shop(Path(folder, "shop.db"))
        made = kit.attempt(make, shop.open)
        is_tool = isinstance(made.value, BaseTool)
        text = "Your function returns a tool"
        yield criterion(text, is_tool, expected="a tool", got=made, essential=True)
        schema = kit.schema_of(made.value)
        got = f"{schema.name}({', '.join(sorted(schema.parameters))})"
        yield kit.same(f"The model sees {signature}", got, signature, essential=True)
        if cases is ADDRESS_CHANGES:
            yield criterion(
                "Each argument has a description",
                all(schema.argument(name).description for name in schema.parameters),
                expected="a description of each in the schema",
                got=kit.show_arguments(schema, *schema.parameters),
            )
        yield from kit.scenarios(make, shop, cases)


@exercise(
    "15.4",
    kit.FUNCTION,
    hints=(
        "The user comes from a ToolRuntime parameter. Then ask what could happen between a "
        "SELECT that looks at the status and an UPDATE that changes it.",
        "One UPDATE can hold every condition in its WHERE, and its rowcount tells you whether "
        "they held. If you look the order up to explain a refusal, filter by customer there too.",
    ),
)
def cancel(make: Callable[[Any], Any]) -> Criteria:
    yield from _in_a_shop(make, "cancel_order(order_id)", CANCELLATIONS)


@exercise(
    "15.5",
    kit.FUNCTION,
    hints=(
        "Turn each rule of the brief into a test before you write the tool. Then remember that a "
        "resume and a recovery both run the tool from its first line, on data that may have "
        "changed.",
        "Build the question from the data, and compare the whole answer with it. Put the status "
        "and the old address in the UPDATE's WHERE, and add the row in the same with block. "
        "runtime.execution_info.thread_id and runtime.tool_call_id together make a key, which "
        "you can look for before anything else.",
    ),
)
def delivery_address(make: Callable[[Any], Any]) -> Criteria:
    yield from _in_a_shop(make, "change_address(address, order_id)", ADDRESS_CHANGES)
