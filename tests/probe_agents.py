"""The model server's scripted conversation, held through each library in each of its ways."""

import asyncio
import json
from functools import partial

from fixtures.model_server import MODEL, REQUEST, SYSTEM, TOOL_NAMES
from shop_agent import TOOL_SCHEMAS, TOOLS

from agent_reach.reducer.situations import walk

SCHEMAS = [schema for schema in TOOL_SCHEMAS if schema["function"]["name"] in TOOL_NAMES]
PLAIN_TOOLS = {name: TOOLS[name] for name in TOOL_NAMES}
KEY = "not-a-real-key"


def actions(run):
    return [step.action for step in walk(run).steps]


def calls(run):
    return [(call.name, call.arguments) for event in run.events for call in event.calls]


def results(run):
    return [event for event in run.events if event.role == "tool"]


def chat_loop(ask, tools, request=REQUEST):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": request}]
    while True:
        messages.append(message := ask(model=MODEL, messages=messages, tools=SCHEMAS))
        for call in message.get("tool_calls") or ():
            result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        if not message.get("tool_calls"):
            return message["content"]


def _openai(url, is_async=False):
    import openai

    return (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=f"{url}/v1", api_key=KEY)


def openai_chat(url, tools, way):
    client = _openai(url)

    async def ask_async(**request):
        async with _openai(url, is_async=True) as client:
            if way == "async":
                return await client.chat.completions.create(**request)
            async with client.chat.completions.stream(**request) as stream:
                return await stream.get_final_completion()

    def ask(**request):
        if way in ("parse", "stream", "async-stream"):
            request["tools"] = [
                {**tool, "function": {**tool["function"], "strict": True}} for tool in SCHEMAS
            ]
        if way.startswith("async"):
            completion = asyncio.run(ask_async(**request))
        elif way == "stream":
            with client.chat.completions.stream(**request) as stream:
                completion = stream.get_final_completion()
        elif way == "raw":
            completion = client.chat.completions.with_raw_response.create(**request).parse()
        else:
            completion = getattr(client.chat.completions, way)(**request)
        return completion.choices[0].message.model_dump(exclude_none=True)

    return chat_loop(ask, tools)


def openai_responses(url, tools, way):
    client, items, extra = _openai(url), [{"role": "user", "content": REQUEST}], {}
    offered = [{"type": "function", **schema["function"]} for schema in SCHEMAS]

    async def ask_async(**request):
        async with _openai(url, is_async=True) as client:
            return [event async for event in await client.responses.create(**request, stream=True)][
                -1
            ].response

    while True:
        request = {"model": MODEL, "instructions": SYSTEM, "input": items, "tools": offered, **extra}
        if way == "async-stream":
            response = asyncio.run(ask_async(**request))
        elif way == "stream":
            with client.responses.stream(**request) as stream:
                response = stream.get_final_response()
        else:
            response = (client.responses.parse if way == "parse" else client.responses.create)(**request)
        if not (asked := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        if way == "chained":
            items, extra = [], {"previous_response_id": response.id}
        else:
            items += [item.model_dump(exclude_none=True) for item in asked]
        for call in asked:
            output = tools[call.name](**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": output})


def anthropic_messages(url, tools, way):
    import anthropic

    client, messages = anthropic.Anthropic(base_url=url, api_key=KEY), [{"role": "user", "content": REQUEST}]
    offered = [
        {"name": each["function"]["name"], "input_schema": each["function"]["parameters"]} for each in SCHEMAS
    ]
    request = {"model": MODEL, "system": SYSTEM, "messages": messages, "tools": offered, "max_tokens": 100}

    async def ask_async():
        async with (
            anthropic.AsyncAnthropic(base_url=url, api_key=KEY) as client,
            client.messages.stream(**request) as stream,
        ):
            return await stream.get_final_message()

    while True:
        if way == "async-stream":
            message = asyncio.run(ask_async())
        elif way == "stream":
            with client.messages.stream(**request) as stream:
                message = stream.get_final_message()
        else:
            message = (client.beta if way == "beta" else client).messages.create(**request)
        if not (asked := [block for block in message.content if block.type == "tool_use"]):
            return message.content[0].text
        answers = [
            {"type": "tool_result", "tool_use_id": call.id, "content": tools[call.name](**call.input)}
            for call in asked
        ]
        messages += [{"role": "assistant", "content": message.content}, {"role": "user", "content": answers}]


def plain_http(url, tools, way):
    library = __import__(way)

    def ask(**request):
        return library.post(f"{url}/v1/chat/completions", json=request).json()["choices"][0]["message"]

    return chat_loop(ask, tools)


def langchain(url, tools, way):
    from langchain_core.messages import HumanMessage, SystemMessage
    from langchain_core.tools import StructuredTool
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    offered = {name: StructuredTool.from_function(tool) for name, tool in tools.items()}
    model = ChatOpenAI(model=MODEL, base_url=f"{url}/v1", api_key=KEY, use_responses_api=way == "responses")
    model, messages = model.bind_tools(list(offered.values())), [SystemMessage(SYSTEM), HumanMessage(REQUEST)]
    while not way.startswith("graph"):
        messages.append(message := model.invoke(messages))
        if not message.tool_calls:
            return message.text
        messages += [offered[call["name"]].invoke(call) for call in message.tool_calls]

    async def think_async(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState)
    graph.add_node(
        "think",
        think_async if "async" in way else lambda state: {"messages": [model.invoke(state["messages"])]},
    )
    graph.add_node("tools", ToolNode(list(offered.values())))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")

    async def stream():
        modes = ["messages", "values"]
        return [item async for item in graph.compile().astream({"messages": messages}, stream_mode=modes)][
            -1
        ][1]

    state = asyncio.run(stream()) if "async" in way else graph.compile().invoke({"messages": messages})
    return state["messages"][-1].text


def llamaindex(url, tools, way):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.llms.openai import OpenAI

    async def converse():
        model = OpenAI(model=MODEL, api_base=f"{url}/v1", api_key=KEY)
        agent = FunctionAgent(
            tools=list(tools.values()), llm=model, system_prompt=SYSTEM, streaming=way == "stream"
        )
        return str(await agent.run(REQUEST))

    return asyncio.run(converse())


def openai_agents(url, tools, way):
    import agents

    agents.set_trace_processors([])  # Its own exporter would post to OpenAI.

    async def converse():
        kind = agents.OpenAIChatCompletionsModel if way == "chat" else agents.OpenAIResponsesModel
        offered = [agents.function_tool(tool) for tool in tools.values()]
        agent = agents.Agent(
            "support", instructions=SYSTEM, tools=offered, model=kind(MODEL, _openai(url, True))
        )
        config = agents.RunConfig(tracing_disabled=way == "untraced")
        if way != "stream":
            return (await agents.Runner.run(agent, REQUEST, run_config=config)).final_output
        result = agents.Runner.run_streamed(agent, REQUEST)
        async for _ in result.stream_events():
            pass
        return result.final_output

    return asyncio.run(converse())


CONVERSATIONS = {
    f"{converse.__name__}-{way}": (patch, partial(converse, way=way))
    for patch, converse, ways in [
        ("openai", openai_chat, "create async stream async-stream parse raw"),
        ("openai", openai_responses, "create stream async-stream parse chained"),
        ("anthropic", anthropic_messages, "create stream async-stream beta"),
        ("httpx", plain_http, "httpx httpx2"),
        ("langchain", langchain, "loop responses graph graph-async-stream"),
        ("llamaindex", llamaindex, "whole stream"),
        ("openai_agents", openai_agents, "responses chat stream untraced"),
    ]
    for way in ways.split()
}
