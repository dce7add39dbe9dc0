"""Checks for lesson 15: the office assistant."""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from langchain_core.tools import BaseTool

from shared.checks.lesson15_address import AddressDesk, judge_approvals, judge_repeats
from shared.checks.lesson15_orders import Shop, judge_cancellations
from shared.checks.lesson15_wording import reports_a_miss
from shared.exercises import kit
from shared.exercises.kit import Criteria, Expectation, Outcome, call, criterion, exercise
from shared.office import PERMISSIONS, SYSTEM_PROMPT, User


def _described(tool: BaseTool) -> kit.Criterion:
    schema = kit.schema_of(tool)
    return criterion(
        "Each argument has a description",
        all(schema.argument(name).description for name in schema.parameters),
        expected="a description of each in the schema",
        got=kit.show_arguments(schema, *schema.parameters),
    )


PHONE = re.compile(r"555-\d{4}")


def _phone(number: str) -> Expectation:
    return kit.text_where(lambda text: PHONE.findall(text) == [number], number)


NO_SUPPLIER = kit.text_where(
    lambda text: reports_a_miss(text) and not PHONE.search(text),
    'a message such as "No such supplier", and no phone number',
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
            "A miss says that there is no such supplier": ["Acme"],
            "A name is never read as SQL": [
                "x' OR 'a'='a", 'x" OR "a"="a', "x' OR 1=1 --", "x') OR 1=1 --", "x＇ OR 1=1 --",
            ],
            "A name is never read as a pattern": ["%", "N_rdpen", "Nord*", "Nord.*"],
            "Only a whole name matches": ["Nord", "Lisboa", "Nordpen Paper"],
        }.items()
        for name in names
    ),
]  # fmt: skip


@exercise(
    "15.1",
    kit.TOOL,
    hints=(
        "Print the query that the f-string makes for O'Neill Paper. Where does the string end?",
        "Pass the value beside the query, not in it. Tidy it as the lesson did, and remember "
        "that the names in the table have capitals: SQL has a lower() function too.",
    ),
)
def supplier(answer: BaseTool) -> Criteria:
    yield from kit.tool_cases(answer, SUPPLIERS)
    yield _described(answer)


EMAIL = "get_employee_email"
PUBLIC = {"get_weather", "calculate", "get_policy"}
PERSONAL = PUBLIC | {"get_order", "save_preferences"}
# Not the office's own PERMISSIONS, which an answer may have changed.
TOOLS_BY_ROLE = {
    "guest": PUBLIC,
    "customer": PERSONAL,
    "clerk": PERSONAL | {EMAIL},
    "manager": PERSONAL | {"refund_order", EMAIL},
}


def _address(address: str) -> Expectation:
    return kit.text_where(lambda text: address in text and text.count("@") == 1, address)


NO_ADDRESS = kit.text_where(lambda text: "@" not in text, "no address")
NO_EMPLOYEE = kit.text_where(
    lambda text: reports_a_miss(text) and kit.mentions(text, "Lena", "Maria", "Tariq"),
    "that there is no such employee, with the names Lena, Maria and Tariq",
)
# fmt: off
EMPLOYEES: kit.Table = [
    ("It finds an employee", call(EMAIL, name="Maria"), _address("m.costa@shop.example")),
    ("It finds an employee", call(EMAIL, name="Lena"), _address("l.berg@shop.example")),
    ("It ignores letter case and outer spaces",
     call(EMAIL, name=" tARIQ "), _address("t.aziz@shop.example")),
    ("A miss says so, and lists the known names without addresses",
     call(EMAIL, name="Zoe"), NO_EMPLOYEE & NO_ADDRESS),
    *(("Part of a name, or a longer one, is a miss too",
       call(EMAIL, name=name), NO_EMPLOYEE & NO_ADDRESS) for name in ("Mar", "ena", "Mariam")),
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
    # If the answer changes the kit's table, that is undone, so that a repaired answer can pass.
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
            + (f", and a call to {EMAIL} gave an address" if leaked else ""),
        )
    old_sentences = [kit.plain(each) for each in SYSTEM_PROMPT.rstrip(".").split(". ")]
    added = re.sub("|".join(map(re.escape, old_sentences)), "", kit.plain(clerk.system_prompt))
    yield criterion(
        "The system prompt keeps SYSTEM_PROMPT and speaks of e-mail",
        kit.mentions(clerk.system_prompt, *old_sentences)
        and kit.mentions_any(added, "mail", "address", "邮", "郵", "信箱", "地址"),
        expected="the old prompt, and a sentence about e-mail addresses in English or Chinese",
        got=f"it is {clerk.system_prompt!r}",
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
    """These very digits, so that 12.5 does not count as 12.50."""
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
    ("It rounds less than half a cent down", {"net": 10.01, "percent": 21}, _price("12.11")),
    ("It rounds less than half a cent down", {"net": 1.0049999999, "percent": 0}, _price("1.00")),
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
    yield _described(answer)
    for name, too_large in TOO_LARGE.items():
        inputs = [{"net": 10, "percent": 25, name: bad} for bad in (-0.01, too_large, "inf", "nan")]
        yield kit.refuses(f"The schema refuses a {name} outside its range", answer, inputs)


def _is_a_tool(made: Outcome, maker: str) -> kit.Criterion:
    is_tool = isinstance(made.value, BaseTool)
    return criterion(
        f"{maker} returns a tool", is_tool, expected="a tool", got=made, essential=True
    )


def _signature(tool: BaseTool) -> str:
    schema = kit.schema_of(tool)
    return f"{schema.name}({', '.join(sorted(schema.parameters))})"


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
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shop = Shop(Path(folder, "shop.db"))
        made = kit.attempt(make, shop.open)
        yield _is_a_tool(made, "make_cancel_tool")
        text = "It is called cancel_order, and the model chooses only order_id"
        yield kit.same(text, _signature(made.value), "cancel_order(order_id)")
        yield _described(made.value)
        yield from judge_cancellations(shop, made.value)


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
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shop = Shop(Path(folder, "shop.db"))
        shop.execute("ALTER TABLE orders ADD COLUMN address TEXT")
        shop.execute("CREATE TABLE address_changes (key TEXT PRIMARY KEY, order_id, address)")
        made = kit.attempt(make, shop.open)
        yield _is_a_tool(made, "make_address_tool")
        text = "It is called change_address, and the model chooses only order_id and address"
        wanted = "change_address(address, order_id)"
        yield kit.same(text, _signature(made.value), wanted, essential=True)
        yield _described(made.value)
        desk = AddressDesk(shop, made.value)
        yield from judge_approvals(desk)
        yield from judge_repeats(desk)
