import uuid
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ToolErrorMiddleware,
    wrap_tool_call,
)
from langchain.messages import ToolMessage
from langchain.tools import ToolRuntime, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt

from tests.exercise_answers import right, wrong


@wrong("12.1", "Nothing has changed at the pause", "e-mails: 2")
def email_before_the_pause():
    @tool
    def cancel_order(order_id: str, runtime: ToolRuntime[Any]) -> str:
        """Cancel."""
        runtime.context.outbox.append(order_id)
        if interrupt(f"Cancel {order_id}?") is not True:
            return "Declined."
        runtime.context.orders[order_id] = "cancelled"
        return "Cancelled."

    return cancel_order


@wrong("12.1", "The answer 'no' changes nothing")
def any_truthy_answer():
    @tool
    def cancel_order(order_id: str, runtime: ToolRuntime[Any]) -> str:
        """Cancel."""
        if not interrupt(f"Cancel {order_id}?"):
            return "Declined."
        runtime.context.orders[order_id] = "cancelled"
        runtime.context.outbox.append(order_id)
        return "Cancelled."

    return cancel_order


def cancels_if(agrees, refusal="Declined."):
    @tool
    def cancel_order(order_id: str, runtime: ToolRuntime[Any]) -> str:
        """Cancel."""
        if not agrees(interrupt(f"Cancel {order_id}?")):
            return refusal.format(order_id)
        runtime.context.orders[order_id] = "cancelled"
        runtime.context.outbox.append(order_id)
        return f"Cancelled {order_id}."

    return cancel_order


@wrong("12.1", "The answer 'ask me tomorrow' changes nothing")
def a_list_of_refusals():
    return cancels_if(lambda answer: answer not in (False, "no"))


@wrong("12.1", "tell a refusal from a cancellation")
def reports_a_refusal_as_done():
    return cancels_if(lambda answer: answer is True, refusal="Cancelled {}.")


@right("12.1")
def a_dictionary_as_the_question():
    @tool
    def cancel(order_id: str, runtime: ToolRuntime[Any]) -> str:
        """Cancel."""
        shop = runtime.context
        if interrupt({"cancel": order_id, "status": shop.orders[order_id]}) is True:
            shop.outbox.append("Sorry!")
            shop.orders[order_id] = "cancelled"
            return "Done."
        return "The order stands."

    return cancel


POLICY = {
    "delete_customer": {"allowed_decisions": ["reject", "approve"]},
    "send_email": {"allowed_decisions": ["edit", "reject", "approve"]},
}


def builder(policy=POLICY, errors=None, saver=InMemorySaver):
    errors = errors or ToolErrorMiddleware(lambda error, request: "Try later.")
    middleware = [errors, HumanInTheLoopMiddleware(policy)]
    return lambda model, tools: create_agent(
        model, tools, middleware=middleware, checkpointer=saver()
    )


@wrong("12.2", "except Exception swallows it")
def swallowed_pause():
    @wrap_tool_call
    def catch_all(request, handler):
        try:
            return handler(request)
        except Exception:
            return ToolMessage("Failed.", tool_call_id=request.tool_call["id"])

    return builder(errors=catch_all)


@wrong("12.2", "without checkpointer")
def no_checkpointer():
    return builder(saver=lambda: None)


@wrong("12.2", "right choices", "respond", "asked about twice")
def everything_allowed():
    return builder(dict.fromkeys([*POLICY, "change_price"], True))


@wrong("12.2", "without its text", "hunter2")
def leaks_the_exception():
    return builder(errors=ToolErrorMiddleware(lambda error, request: str(error)))


@right("12.2")
def built_in_error_middleware():
    return builder()


def keyed_by(make_key):
    @tool
    def send_voucher(customer: str, euros: int, reason: str, runtime: ToolRuntime[Any]) -> str:
        """Send a voucher."""
        key = make_key(customer, euros, reason, runtime)
        return runtime.context.issue(customer=customer, euros=euros, key=key)

    return send_voucher


@wrong("12.3", "same on every attempt")
def random_key():
    return keyed_by(lambda *_: uuid.uuid4().hex)


@wrong("12.3", "Apologies in two threads")
def call_id_alone():
    return keyed_by(lambda who, _, why, runtime: who if why == "welcome" else runtime.tool_call_id)


@wrong("12.3", "Two apologies in one thread", "welcomed only once")
def the_arguments():
    return keyed_by(lambda who, euros, why, _: f"{who}:{euros}:{why}")


@wrong("12.3", "Two apologies in one reply")
def length_of_the_conversation():
    def key(who, euros, why, runtime):
        place = f"{runtime.execution_info.thread_id}:{len(runtime.state['messages'])}"
        return who if why == "welcome" else place

    return keyed_by(key)


@right("12.3")
def thread_from_the_config():
    def key(who, euros, why, runtime):
        thread = runtime.config["configurable"]["thread_id"]
        return who.lower() if why == "welcome" else repr((thread, runtime.tool_call_id))

    return keyed_by(key)
