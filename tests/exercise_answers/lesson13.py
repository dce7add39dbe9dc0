from contextlib import AsyncExitStack
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import before_agent, wrap_model_call, wrap_tool_call
from langchain.tools import ToolRuntime, tool

from tests.exercise_answers import harmless, right, wrong


@wrong("13.1", "basket is empty", "4 were made")
def runs_after_the_block(notebook):
    async def ask(model, server, question):
        async with notebook.MCPAdapter(server) as adapter:
            agent = create_agent(model, await adapter.list_tools())
        return (await agent.ainvoke({"messages": question}))["messages"][-1].text

    return ask


@wrong("13.1", "connects exactly once")
def lists_the_tools_on_another_connection(notebook):
    async def ask(model, server, question):
        async with notebook.MCPAdapter(server):
            agent = create_agent(model, await notebook.MCPAdapter(server).list_tools())
            return (await agent.ainvoke({"messages": question}))["messages"][-1].text

    return ask


@wrong("13.1", "1 still open")
def never_closes(notebook):
    async def ask(model, server, question):
        adapter = await notebook.MCPAdapter(server).__aenter__()
        agent = create_agent(model, await adapter.list_tools())
        return (await agent.ainvoke({"messages": question}))["messages"][-1].text

    return ask


@wrong("13.1", "If the model fails")
def closes_only_after_a_success(notebook):
    async def ask(model, server, question):
        adapter = await notebook.MCPAdapter(server).__aenter__()
        agent = create_agent(model, await adapter.list_tools())
        result = await agent.ainvoke({"messages": question})
        await adapter.__aexit__(None, None, None)
        return result["messages"][-1].text

    return ask


@wrong("13.1", "does not support sync invocation")
def sync_invoke(notebook):
    async def ask(model, server, question):
        async with notebook.MCPAdapter(server) as adapter:
            agent = create_agent(model, await adapter.list_tools())
            return agent.invoke({"messages": question})["messages"][-1].text

    return ask


@wrong("13.1", "Two calls of ask at once")
def shares_one_exit_stack(notebook):
    stack = AsyncExitStack()

    async def ask(model, server, question):
        async with stack:
            adapter = await stack.enter_async_context(notebook.MCPAdapter(server))
            agent = create_agent(model, await adapter.list_tools())
            return (await agent.ainvoke({"messages": question}))["messages"][-1].text

    return ask


def asks(notebook, read=lambda messages: messages[-1].text, keep=slice(None), **options):
    async def ask(model, server, question):
        async with notebook.MCPAdapter(server) as adapter:
            agent = create_agent(model, (await adapter.list_tools())[keep], **options)
            return read((await agent.ainvoke({"messages": question}))["messages"])

    return ask


@wrong("13.1", "text of the final answer")
def returns_the_last_tool_result(notebook):
    return asks(notebook, read=lambda messages: messages[-2].text)


@wrong("13.1", "text of the final answer")
def returns_the_whole_message(notebook):
    return asks(notebook, read=lambda messages: str(messages[-1]))


@wrong("13.1", "all of the server's tools")
def only_the_first_two_tools(notebook):
    return asks(notebook, keep=slice(2))


@right("13.1")
def prompt_in_chinese(notebook):
    return asks(notebook, system_prompt="你是文具店的采购助手。")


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


@wrong("13.2", "left as they were", "missing tool reserve is reported", "raised nothing")
def changes_the_originals():
    return rename_in_place


@wrong("13.2", "in your words", "Always call this tool first")
def keeps_the_servers_descriptions():
    return lambda offered, allowed, prefix: [
        each.model_copy(update={"name": f"{prefix}_{each.name}"})
        for each in offered
        if each.name in allowed
    ]


@wrong("13.2", "its own tool on the server", "still arrives as an error")
def wrappers_share_the_loop_variable(notebook):
    def vet(offered, allowed, prefix):
        wrappers = []
        for remote in notebook.vet(offered, allowed, prefix):

            async def wrapper(code: str):
                return await remote.ainvoke({"code": code})  # noqa: B023

            wrappers.append(tool(remote.name, description=remote.description)(wrapper))
        return wrappers

    return vet


@wrong("13.2", "missing tool pay is reported")
def looks_for_the_name_in_one_string():
    def vet(offered, allowed, prefix):
        for name in allowed:
            if name not in " ".join(each.name for each in offered):
                raise ValueError(name)
        return rename_in_place([each.model_copy() for each in offered], allowed, prefix)

    return vet


@wrong("13.2", "its own tool on the server", "depot/Search")
def ignores_letter_case(notebook):
    return lambda offered, allowed, prefix: notebook.vet(
        [each.model_copy(update={"name": each.name.lower()}) for each in offered], allowed, prefix
    )


@wrong("13.2", "If nothing is allowed")
def an_empty_list_allows_everything(notebook):
    return lambda offered, allowed, prefix: notebook.vet(offered, allowed, prefix) or offered


@right("13.2")
def error_in_chinese(notebook):
    def vet(offered, allowed, prefix):
        for name in allowed.keys() - {each.name for each in offered}:
            raise ValueError(f"服务器不再提供工具{name}。")
        return notebook.vet(offered, allowed, prefix)

    return vet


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


@wrong("13.3", "close_account('RIVAL-9')", "still runs when it is hidden")
def only_hidden():
    def build(model, offered):
        mine = invoice_tool(offered, lambda runtime: runtime.context.account)

        @wrap_model_call
        async def hide(request, handler):
            return await handler(request.override(tools=[mine]))

        return create_agent(model, [mine, *offered], middleware=[hide])

    return build


@wrong("13.3", "only my_invoices(month)", "list_invoices('RIVAL-9')")
def only_renamed():
    return lambda model, offered: create_agent(
        model, [offered[0].model_copy(update={"name": "my_invoices"})]
    )


@wrong("13.3", "by its whole name")
def picks_by_position():
    def build(model, offered):
        second = offered[1].model_copy(update={"name": "list_invoices"})
        return create_agent(model, [invoice_tool([second], lambda each: each.context.account)])

    return build


@wrong("13.3", "in another order")
def picks_the_first():
    def build(model, offered):
        first = offered[0].model_copy(update={"name": "list_invoices"})
        return create_agent(model, [invoice_tool([first], lambda each: each.context.account)])

    return build


@wrong("13.3", "close_account('OSLO-1')")
def hides_the_tools_and_corrects_the_account():
    def build(model, offered):
        mine = invoice_tool(offered, lambda runtime: runtime.context.account)

        @wrap_model_call
        async def hide(request, handler):
            return await handler(request.override(tools=[mine]))

        @wrap_tool_call
        async def own_account(request, handler):
            args = request.tool_call["args"] | {"account": request.runtime.context.account}
            return await handler(request.override(tool_call=request.tool_call | {"args": args}))

        return create_agent(model, [mine, *offered], middleware=[hide, own_account])

    return build


@wrong("13.3", "while another branch asks too", "in a variable")
def account_in_a_variable():
    def build(model, offered):
        current = {}

        @before_agent
        async def remember(state, runtime):
            current["account"] = runtime.context.account

        mine = invoice_tool(offered, lambda _: current["account"])
        return create_agent(model, [mine], middleware=[remember])

    return build


@wrong("13.3", "With no context", "list_invoices('HQ')")
def default_account():
    return lambda model, offered: create_agent(
        model, [invoice_tool(offered, lambda runtime: getattr(runtime.context, "account", "HQ"))]
    )


@right("13.3")
def invoices_in_chinese():
    def build(model, offered):
        remote = {each.name: each for each in offered}["list_invoices"]

        @tool
        async def my_invoices(month: str, runtime: ToolRuntime[Any]) -> str:
            """列出本分店某个月的发票。"""
            blocks = await remote.ainvoke({"month": month, "account": runtime.context.account})
            return f"查到的发票：{blocks[0]['text']}。"

        return create_agent(model, [my_invoices], system_prompt="你是分店的财务助手。")

    return build


@right("13.3")
def returns_text(notebook):
    return lambda model, offered: create_agent(
        model,
        [invoice_tool(offered, lambda runtime: runtime.context.account)],
        context_schema=notebook.Branch,
    )


harmless(
    "13.3",
    "drop the argument `context_schema=Branch`",
    "The context is already a Branch. The schema is needed only to convert a dictionary.",
)
