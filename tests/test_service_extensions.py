"""What the project's README says that a student can add, through the service's routes."""

import re
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain.tools import tool

from shared import call, http_error, office, scripted_model
from shared.core.paths import course_root
from shared.service import Settings, SettingsProblem, agent, create_app

SEARCH = call("search_policies")
USERS = {"kim": office.User("kim", "customer"), "maria": office.User("maria", "manager")}


@tool(response_format="content_and_artifact")
def search_policies():
    """Search."""
    return "[returns#1] 30 days", [{"id": "returns#1"}]


@pytest.fixture(scope="module")
def readme():
    text = (course_root() / "project/README.md").read_text(encoding="utf-8")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example.replace("shop.office", "shared.office"), names)
    return names


@pytest.fixture
def serve(readme, tmp_path, monkeypatch):
    def serve(*steps, middleware=(), **changes):
        def build(model, **options):
            tools = [search_policies, readme["close_account"]]
            allowed = {"customer": {"get_order", *(each.name for each in tools)}}
            options["extra_middleware"] += middleware
            options |= {"extra_tools": tools, "permissions": allowed, **changes}
            return office.build_office_agent(model, **options)

        monkeypatch.setattr(agent, "build_office_agent", build)
        app = create_app(scripted_model(*steps), Settings(USERS, tmp_path))
        client = stack.enter_context(TestClient(app, headers={"Authorization": "Bearer kim"}))
        return client, "/threads/" + client.post("/threads").json()["id"]

    with ExitStack() as stack:
        yield serve


def say(client, thread):
    return client.post(f"{thread}/messages", json={"text": "Please help."})


def decide(client, approval, approved):
    options = {"json": {"approved": approved}, "headers": {"Authorization": "Bearer maria"}}
    return client.post(f"/approvals/{approval['id']}", **options).json()["results"]


def answer(text, *sources):
    return call("Answer", text=text, sources=list(sources))


@pytest.mark.parametrize(
    ("steps", "text"),
    [
        ([SEARCH, answer("30 days", "returns#1")], "30 days"),
        ([SEARCH, answer("For ever", "faq#9")], "I could not confirm an answer."),
        ([[SEARCH, answer("A guess")], answer("30 days")], "30 days"),
        ([call("Answer", text=[]), answer("30 days")], "30 days"),
    ],
)
def test_answers_with_fields(serve, readme, steps, text):
    options = {"answer_schema": readme["Answer"], "middleware": [readme["confirm_sources"]]}
    client, thread = serve(*steps, **options)
    assert say(client, thread).json()["fields"]["text"] == text
    transcript = client.get(thread).json()
    assert transcript["messages"][-1]["fields"]["text"] == text and not transcript["notice"]


@pytest.mark.parametrize("step", ["Prose.", http_error(400)])
def test_a_turn_with_no_fields_fails_and_never_gives_the_last_turns(serve, readme, step):
    client, thread = serve(answer("First"), step, answer_schema=readme["Answer"])
    assert say(client, thread).is_success
    second = say(client, thread)
    assert second.status_code == 502 and "First" not in second.text


def test_a_tool_of_ones_own_is_approved_and_the_fields_follow(serve, readme):
    client, thread = serve(call("close_account"), answer("Closed"), answer_schema=readme["Answer"])
    paused = say(client, thread).json()
    assert paused["fields"] is None
    assert decide(client, *paused["approvals"], True) == ["The account is closed."]
    assert client.get(thread).json()["messages"][-1]["fields"]["text"] == "Closed"


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("approved", [True, False])
def test_langchains_own_approvals_join_the_queue(serve, mode, approved):
    gate = HumanInTheLoopMiddleware({"get_order": True}, interrupt_mode=mode)
    client, thread = serve(call("get_order", order_id="A1001"), "Done.", middleware=[gate])
    (approval,) = say(client, thread).json()["approvals"]
    assert approval["question"] == 'Run get_order with {"order_id": "A1001"}?'
    (result,) = decide(client, approval, approved)
    assert ("shipped" in result) == approved and say(client, thread).is_success


def test_a_sync_hook_stops_the_start(serve, monkeypatch):
    sync = wrap_tool_call(lambda request, handler: handler(request), name="audit")
    monkeypatch.setattr(agent, "RecentTurns", lambda tokens: sync)
    with pytest.raises(SettingsProblem, match="wrap_tool_call of audit with `async def`"):
        serve()
