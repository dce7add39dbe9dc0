"""A cut-off or malformed call never runs, in the kit or in lesson 15's agent."""

import json

import pytest
from langchain.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from shared.office import Assistant, User, build_office_agent
from shared.offline.protocol import Answer
from tests.office_lessons import KIM, FailingModel, results
from tests.office_lessons import lesson as lesson
from tests.office_lessons import run as run
from tests.office_lessons import shop as shop

WHOLE = '{"operation":"add","a":1,"b":120}'
CUT = WHOLE[:-2]


def provider(server, arguments, finish, **options):
    """A model that calls `calculate` with this text in its first reply, and then says "Done."."""

    def respond(body):
        message, end = {"role": "assistant", "content": "Done."}, "stop"
        if len(body["messages"]) == 2:
            function = {"name": "calculate", "arguments": arguments}
            calls = [{"index": 0, "id": "1", "type": "function", "function": function}]
            message, end = {"role": "assistant", "content": None, "tool_calls": calls}, finish
        if not body.get("stream"):
            whole = {"choices": [{"index": 0, "message": message, "finish_reason": end}]}
            return Answer(200, "application/json", json.dumps(whole))
        choices = [{"delta": message}, *([{"delta": {}, "finish_reason": end}] if end else [])]
        events = [f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices]
        return Answer(200, "text/event-stream", "".join(events))

    server.respond = respond
    # Without keep-alive, no connection outlives the event loop of one async run.
    headers = {"Connection": "close"}
    return ChatOpenAI(
        model="m",
        api_key="k",
        base_url=server.url,
        default_headers=headers,
        use_responses_api=False,
        **options,
    )


@pytest.mark.parametrize(
    ("arguments", "finish"),
    [
        (CUT, "length"),
        (CUT, None),
        (CUT, "tool_calls"),
        (WHOLE, "length"),
        (WHOLE, "content_filter"),
        (WHOLE + WHOLE, "tool_calls"),
        ('["Oslo"]', "tool_calls"),
        ("5", "tool_calls"),
        (json.dumps(WHOLE), "tool_calls"),
    ],
)
def test_it_does_not_run_and_the_thread_goes_on(shop, run, server, arguments, finish):
    agent = shop.build(provider(server, arguments, finish), checkpointer=InMemorySaver())
    texts = [message.text for message in run(agent, KIM)["messages"]]
    assert texts == ["Please help.", "Sorry, that went wrong. Please ask again."]
    assert run(agent, KIM)["messages"][-1].text == "Done."


@pytest.mark.parametrize("arguments", ["", WHOLE])
def test_a_stream_that_just_ends_runs_nothing_even_under_invoke(shop, run, server, arguments):
    state = run(shop.build(provider(server, arguments, None, streaming=True)), KIM)
    assert results(state) == [] and state["messages"][-1].text.startswith("Sorry")


@pytest.mark.parametrize("finish", ["tool_calls", "stop"])
def test_a_whole_call_runs(shop, run, server, finish):
    assert results(run(shop.build(provider(server, WHOLE, finish)), KIM)) == ["121"]


def test_two_calls_with_one_id_run_nothing(shop, run):
    calls = [{"name": "get_weather", "args": {"city": city}, "id": "same"} for city in "AB"]
    model = FailingModel(messages=iter([AIMessage("", tool_calls=calls)]), disable_streaming=True)
    assert results(run(shop.build(model), KIM)) == []


def test_the_assistant_says_that_an_answer_was_cut_off_and_that_an_empty_one_failed():
    cut = AIMessage("You can retu", response_metadata={"finish_reason": "length"})
    model = FailingModel(messages=iter([cut, ""]))
    assistant = Assistant(build_office_agent(model, checkpointer=InMemorySaver()))
    assert assistant.ask(User(**KIM), "Hi").text == "You can retu\n(This answer was cut off.)"
    assert assistant.ask(User(**KIM), "Hi").failed
