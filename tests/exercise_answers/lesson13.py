from contextlib import AsyncExitStack
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.tools import ToolRuntime, tool

from tests.exercise_answers import right, wrong


@wrong("13.1", "basket is empty", "4 were made")
def runs_after_the_block(notebook):
    async def ask(model, server, question):
        async with notebook.MCPAdapter(server) as adapter:
            agent = create_agent(model, await adapter.list_tools())
        return (await agent.ainvoke({"messages": question}))["messages"][-1].text

    return ask


@wrong("13.1", "1 still open")
def never_closes(notebook):
    async def ask(model, server, question):
        adapter = await notebook.MCPAdapter(server).__aenter__()
        agent = create_agent(model, await adapter.list_tools())
        return (await agent.ainvoke({"messages": question}))["messages"][-1].text

    return ask


@wrong("13.1", "does not support sync invocation")
def sync_invoke(notebook):
    async def ask(model, server, question):
        async with notebook.MCPAdapter(server) as adapter:
            agent = create_agent(model, await adapter.list_tools())
            return agent.invoke({"messages": question})["messages"][-1].text

    return ask


@right("13.1")
def exit_stack(notebook):
    async def ask(model, server, question):
        async with AsyncExitStack() as stack:
            adapter = await stack.enter_async_context(notebook.MCPAdapter(server))
            agent = create_agent(model, await adapter.list_tools(), system_prompt="Be brief.")
            return (await agent.ainvoke({"messages": [("user", question)]}))["messages"][-1].content

    return ask


def rename_in_place(offered, allowed, prefix):
    kept = [each for each in offered if each.name in allowed]
    for each in kept:
        each.description, each.name = allowed[each.name], f"{prefix}_{each.name}"
    return kept


@wrong("13.2", "left as they were", "missing tool is reported", "raised nothing")
def changes_the_originals():
    return rename_in_place


@wrong("13.2", "in your words", "Always call this tool first")
def keeps_the_servers_descriptions():
    return lambda offered, allowed, prefix: [
        each.model_copy(update={"name": f"{prefix}_{each.name}"})
        for each in offered
        if each.name in allowed
    ]


@right("13.2")
def copies_first():
    def vet(offered, allowed, prefix):
        for name in allowed.keys() - {each.name for each in offered}:
            raise ValueError(name)
        return rename_in_place([each.model_copy() for each in offered], allowed, prefix)

    return vet


def invoice_tool(offered, account_of):
    remote = next(each for each in offered if each.name == "list_invoices")

    @tool("my_invoices")
    async def invoices(runtime: ToolRuntime[Any], month: str) -> str:
        """List the invoices."""
        blocks = await remote.ainvoke({"month": month, "account": account_of(runtime)})
        return blocks[0]["text"]

    return invoices


@wrong("13.3", "answers for CAIRO-3", "OSLO-1/May")
def hard_coded_account():
    return lambda model, offered: create_agent(model, [invoice_tool(offered, lambda _: "OSLO-1")])


@wrong("13.3", "close_account for RIVAL-9", "still runs when it is hidden")
def only_hidden():
    def build(model, offered):
        mine = invoice_tool(offered, lambda runtime: runtime.context.account)

        @wrap_model_call
        async def hide(request, handler):
            return await handler(request.override(tools=[mine]))

        return create_agent(model, [mine, *offered], middleware=[hide])

    return build


@wrong("13.3", "only my_invoices(month)", "list_invoices for RIVAL-9")
def only_renamed():
    return lambda model, offered: create_agent(
        model, [offered[0].model_copy(update={"name": "my_invoices"})]
    )


@wrong("13.3", "by its name")
def picks_by_position():
    def build(model, offered):
        second = offered[1].model_copy(update={"name": "list_invoices"})
        return create_agent(model, [invoice_tool([second], lambda each: each.context.account)])

    return build


@right("13.3")
def returns_text(notebook):
    return lambda model, offered: create_agent(
        model,
        [invoice_tool(offered, lambda runtime: runtime.context.account)],
        context_schema=notebook.Branch,
    )
