import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx2
import pytest
from fastmcp import FastMCP
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain.mcp import MCPAdapter
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.tools import StructuredTool, ToolException
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from traitlets.config import Config

from shared import checks, get_model
from shared.checks import check, hint
from shared.core.describing import NEVER_STOPS
from shared.exercises import judging, kit
from shared.exercises.kit import attempt, call, criterion, run_agent, scripted_model, start
from shared.models.chat import live_model
from shared.models.providers import PROVIDERS
from shared.models.settings import Live, offline_forced


@tool
def stock(code: str) -> int:
    """Count the stock of a product."""
    return {"PEN-01": 120}[code]


@dataclass
class User:
    name: str


@pytest.fixture
def judge(monkeypatch):
    """Check an answer against an exercise made for the test. By default it must return."""

    def returns(answer):
        outcome = attempt(answer)
        yield criterion("It returns", outcome.ok, expected="a value", got=outcome)

    def run(answer, kind=kit.FUNCTION, criteria=returns):
        made = kit.exercise("99.1", kind, hints=("a", "b"))(criteria)
        monkeypatch.setattr(checks, "find_exercise", lambda exercise_id: made)
        return check("99.1", answer)

    return run


@pytest.mark.parametrize(
    ("kind", "answer", "words"),
    [
        (kit.TOOL, None, "Write your answer"),
        (kit.TOOL, stock.func, "Put @tool"),
        (kit.TOOL, "stock", "no quotes"),
        (kit.FUNCTION, "build", "no quotes"),
        (kit.TOOLS, [stock, stock.func], "Put @tool"),
        (kit.TOOLS, stock, "square brackets"),
        (kit.VALUE, {"a": [1, ...]}, "placeholder"),
        (kit.value(int), "3", "int"),
        (kit.MIDDLEWARE, stock.func, "@wrap_tool_call"),
        (kit.MIDDLEWARE, HumanInTheLoopMiddleware, "instance"),
        (kit.FUNCTION, stock, "no @tool"),
        (kit.BUILD, scripted_model(), "already holds a model"),
        (kit.several(guess=kit.VALUE, fixed=kit.TOOL), (1, stock.func), "fixed: a tool"),
        (kit.several(guess=kit.VALUE, fixed=kit.TOOL), stock, "(guess, fixed)"),
    ],
)
def test_the_wrong_kind_of_answer_gets_advice(judge, kind, answer, words):
    result = judge(answer, kind)
    assert not result.passed and words in result.feedback


@pytest.mark.parametrize("error", [ValueError("no"), SystemExit(2), asyncio.CancelledError()])
def test_an_answer_that_raises_is_a_miss(judge, error):
    def raises():
        raise error

    async def raises_later():
        raise error

    for answer in (raises, raises_later):
        assert f"it raised {type(error).__name__}" in judge(answer).feedback


def test_an_interrupt_stops_the_check_and_restores_the_settings(judge, monkeypatch):
    def interrupted():
        raise KeyboardInterrupt

    monkeypatch.setenv("COURSE_OFFLINE", "0")
    with pytest.raises(KeyboardInterrupt):
        judge(interrupted)
    assert os.environ["COURSE_OFFLINE"] == "0"
    assert not offline_forced()


def test_a_check_that_trips_over_the_answer_keeps_the_earlier_criteria(judge):
    def criteria(answer):
        yield criterion("First", True, expected="", got="")
        yield criterion("Second", answer["missing"], expected="", got="")

    result = judge({}, kit.VALUE, criteria)
    assert [each.met for each in result.criteria] == [True, False]
    assert "KeyError" in result.feedback


def test_a_check_with_no_criteria_does_not_pass(judge):
    assert not judge(1, kit.VALUE, lambda answer: []).passed


def test_endless_loops_are_stopped(judge):
    model = scripted_model(*[call("stock", code="PEN-01")] * 30)

    def agent_loop():
        create_agent(model, [stock]).invoke({"messages": "Pens?"})

    def forgets_the_messages_and_retries():
        fake = FakeListChatModel(responses=["again"])
        while True:
            try:
                fake.invoke("Pens?")
            except Exception:
                continue

    async def forgets_the_model():
        while True:
            await stock.ainvoke({"code": "PEN-01"})

    for answer in (agent_loop, forgets_the_messages_and_retries, forgets_the_model):
        assert NEVER_STOPS in judge(answer).feedback


def test_an_async_answer_that_hangs_is_cancelled(judge, monkeypatch):
    monkeypatch.setattr(judging, "MOST_SECONDS", 0.5)
    ended = []

    async def hangs():
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(True)

    assert "had not finished" in judge(hangs).feedback
    assert ended


def test_checks_are_offline_whatever_the_settings(judge, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COURSE_OFFLINE")
    url = "http://127.0.0.1/v1"
    for name, text in {"PROVIDER": "custom", "MODEL": "live", "BASE_URL": url}.items():
        monkeypatch.setenv(f"COURSE_{name}", text)
    sent = []

    def record(transport, request):
        sent.append(request)
        return httpx2.Response(400, json={})

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", record)
    made_earlier = live_model(Live(PROVIDERS["custom"], "live", url, 10, None))
    own = ChatOpenAI(api_key="x", base_url=url, http_client=httpx2.Client())
    lookalike = ChatOpenAI(api_key="x", base_url=url, stream_usage=True, use_responses_api=False)

    assert judge(lambda: get_model().invoke("Hello")).passed
    assert judge(lambda: made_earlier.invoke("Hello")).passed
    assert "model of its own" in judge(lambda: own.invoke("Hello")).feedback
    assert "model of its own" in judge(lambda: lookalike.invoke("Hello")).feedback
    with ThreadPoolExecutor() as pool:
        assert "model of its own" in judge(lambda: pool.submit(own.invoke, "Hi").result()).feedback
    assert sent == []
    assert get_model().model_name == "live"


def test_async_tools_and_streaming_work_inside_a_running_loop():
    @tool
    async def count(runtime: ToolRuntime) -> str:
        """Count."""
        runtime.stream_writer("half")
        return "all"

    @tool
    async def double(n: int) -> int:
        """Double."""
        return 2 * n

    async def as_in_jupyter():
        return run_agent([count], call("count"), use_async=True), kit.use_tool(double, {"n": 2})

    run, outcome = asyncio.run(as_in_jupyter())
    assert (run.progress, run.tool_text, run.offered) == (["half"], "all", [["count"]] * 2)
    assert outcome.value == 4


def test_a_crash_keeps_the_messages_before_it():
    run = run_agent([stock], call("stock", code="PEN-01"), call("stock", code="X"))
    assert (run.tool_text, run.answer, str(run)) == ("120", "", "it raised KeyError: 'X'")


def test_middleware_sees_the_calls():
    seen = []

    @wrap_tool_call
    def audit(request, handler):
        seen.append(request.tool_call["args"])
        return handler(request)

    steps = call("stock", code="PEN-01"), "Plenty."
    run = run_agent([stock], *steps, middleware=kit.MIDDLEWARE(audit), system_prompt="Be brief.")
    assert (seen, run.answer, run.system_prompt) == ([{"code": "PEN-01"}], "Plenty.", "Be brief.")


def test_context_store_and_pauses_and_a_saver_that_outlives_the_check():
    saver, store = InMemorySaver(), InMemoryStore()

    @tool
    def refund(runtime: ToolRuntime[User]) -> str:
        """Refund."""
        runtime.store.put(("refunds",), runtime.context.name, {})
        return f"Refunded {runtime.context.name}"

    def build(model):
        approval = HumanInTheLoopMiddleware({"refund": True})
        options = {"checkpointer": saver, "store": store, "context_schema": User}
        return create_agent(model, [refund], middleware=[approval], **options)

    for name in ("kim", "omar"):
        chat = start(build, call("refund"), "Done.")
        paused = chat.ask(context={"name": name})
        assert len(paused.interrupts) == 1 and store.get(("refunds",), name) is None
        done = chat.resume({"decisions": [{"type": "approve"}]}, context={"name": name})
        assert (done.tool_text, done.answer, done.interrupts) == (f"Refunded {name}", "Done.", [])
        assert len(chat.agent.get_state(chat.config()).values["messages"]) == 4
        assert chat.ask("Thanks.", context={"name": name}).tool_messages == []


def test_a_builder_that_returns_no_agent_is_explained():
    assert "returned None, not an agent" in str(start(lambda model: None).ask())
    assert "a model, not an agent" in str(start(lambda model: model.bind_tools([stock])).ask())
    assert "add .compile(...)" in str(start(lambda model: StateGraph(MessagesState)).ask())


def test_an_mcp_scenario_runs_on_one_loop():
    server = FastMCP("courier")

    @server.tool
    def track(parcel: str) -> str:
        """Track a parcel."""
        return f"{parcel} is in Oslo"

    async def build(model, adapter):
        return create_agent(model, await adapter.list_tools())

    async def scenario():
        async with MCPAdapter(server) as adapter:
            step = call("track", parcel="P1")
            chat = await kit.start_async(lambda model: build(model, adapter), step)
            return await chat.ask_async()

    assert attempt(scenario).value.tool_text == "P1 is in Oslo"


def test_feedback_is_escaped_short_and_stable(judge):
    def criteria(answer):
        yield criterion("<b>", False, given=object(), expected="x" * 9000, got=attempt(answer))

    result = judge(lambda: stock.invoke({"code": ["<script>"]}), criteria=criteria)
    assert "<b><" in result.view().html and "&lt;b&gt;" in result.view().html
    assert "ValidationError: code: Input should be a valid string" in result.feedback
    assert "0x" not in result.feedback and "https" not in result.feedback
    assert len(result.feedback) < 1000
    assert "<script>" not in judge("<script>", kit.TOOL).view().html


@pytest.fixture
def shell():
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, user_ns={"check": check, "hint": hint})
    yield shell
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("check('01.9', None)", "There is no exercise '01.9'"),
        ("hint('01.1', 3)", "The levels are 1 and 2"),
        ("from shared.models.env_file import SettingsError as E; raise E('Fix it.')", "Fix it."),
    ],
)
def test_an_error_that_explains_itself_has_no_traceback(shell, cell, words):
    with capture_output() as captured:
        assert not shell.run_cell(cell).success
    (line,) = captured.stdout.strip().splitlines()
    assert words in line


@pytest.mark.parametrize(
    "cell", ["check('01.2', None)", "r = check('01.2', None); 1;", "hint('01.2')"]
)
def test_a_notebook_shows_it_once(shell, cell):
    with capture_output() as captured:
        shell.run_cell(cell, store_history=True).raise_error()
    (shown,) = [output.data for output in captured.outputs if output.data]
    assert "01.2" in shown["text/html"] and "01.2" in shown["text/plain"]


@pytest.mark.parametrize("exercise_id", ["01.9", "1.1", "99.1", 1.1, None, stock])
def test_an_unknown_id_lists_the_valid_ones(exercise_id):
    with pytest.raises(ValueError, match=r"01\.1, 01\.2, 01\.3"):
        check(exercise_id, stock)


@pytest.mark.parametrize("level", [0, 3, "2"])
def test_an_unknown_hint_level_lists_the_valid_ones(level):
    with pytest.raises(ValueError, match="levels are 1 and 2"):
        hint("01.1", level)


def test_a_broken_lesson_does_not_break_another(monkeypatch, tmp_path):
    (tmp_path / "lesson98.py").write_text("def unfinished(:", encoding="utf-8")
    monkeypatch.setattr(checks, "__path__", [*checks.__path__, str(tmp_path)])
    assert "98" in checks.checked_lessons()
    assert hint("01.1").advice
    with pytest.raises(ValueError, match=r"01\.1"):
        hint("97.1")


@pytest.mark.parametrize(
    ("text", "number", "found"),
    [
        ("EUR 1,200.00.", 1200, True),
        ("３８ pads", 38, True),
        ("-20", -20, True),
        ("-20", 20, False),
        ("12000", 1200, False),
        ("order A1200", 1200, False),
        ("PEN-01", 1, False),
        ("4.5", 5, False),
        ("1-50", 50, True),
        ("[3,4]", 4, True),
        ("共36元", 36, True),
        ("库存12，120件在途", 120, True),
        ("净变化：-20", -20, True),
        ("编号PEN-01", 1, False),
        ("No.36", 36, True),
        ("可选100,104页", 104, True),
        ("可选100,104页", 100, True),
        ("use 92,96,100,104 pages", 100, True),
        ("[200,183]", 183, True),
        ("共100,104元", 100104, True),
        ("共1,200元", 200, False),
        ("共1,250,300元", 300, False),
        ("12,000", 12, False),
        ("12,500,000", 500, False),
    ],
)
def test_has_number(text, number, found):
    assert kit.has_number(text, number) is found


def test_text_matching():
    assert kit.mentions("Ｎot_Found:\n a1001", "not found: A1001")
    assert not kit.mentions("found", "found", "A1001")
    assert len(kit.words_in("查询库存 of PEN_x")) == 5


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (None, "The answer is blank"),
        ({"names": ...}, "The answer is blank"),
        ({"names": ..., "count": 2}, "Part of the answer is blank"),
    ],
)
def test_a_blank_answer_is_called_that(answer, text):
    assert check("01.2", answer).feedback.startswith(f"[not yet] {text}\n")


@pytest.mark.parametrize(("guess", "met"), [(9, True), ("9 boxes", True), ("6 or 9", False)])
def test_a_prediction_is_one_number(guess, met):
    (criterion,) = kit.predictions({"n": guess}, [("How many", "n", 9, "a number", "")])
    assert criterion.met is met


def test_a_number_may_follow_a_currency_code():
    assert kit.has_number("EUR38.50", 38.5) and not kit.has_number("A38", 38)


def test_an_error_from_the_body_is_no_refusal_by_validation():
    def order(boxes: int) -> str:
        """Order boxes."""
        raise ToolException("Too few.")

    handled = StructuredTool.from_function(order, handle_tool_error=True)
    assert not kit.refuses("It refuses", handled, [{"boxes": 0}]).met
