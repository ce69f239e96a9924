"""Each integration with its real framework. Only the models are scripted."""

import asyncio
import dataclasses
import os
import socket
import subprocess
import sys
import threading
import uuid
from contextlib import asynccontextmanager, suppress
from http.server import ThreadingHTTPServer

import pytest
from conftest import NODE_APP, ROOT, alarms, hops

import tracebaton

sys.path.append(str(ROOT / "fixtures/captures/programs"))

AGENTS = ["intake", "extraction", "compliance"]
SCOPES = {"extraction": "read:documents read:extracted", "compliance": "read:extracted"}
SAYS = {
    "intake": "Assess application LA-5207.",
    "extraction": 'Her "annual"\nincome is 96,000.',
    "compliance": "Passed.",
}


def chain(shape, last="match"):
    return [("intake", "extraction", shape, "match"), ("extraction", "compliance", shape, last)]


@pytest.fixture
def recorded(server):
    """Runs a function or a coroutine as one workflow, and returns what the server makes of it."""
    tracebaton.setup("frameworks", url=server.url, capture_payloads=True)

    def record(work):
        with tracebaton.workflow(principal="user:amara", scope="read:*") as name:
            asyncio.run(work) if asyncio.iscoroutine(work) else work()
        assert tracebaton.flush(60)
        return server.settled(name)

    return record


def assert_verified(workflow, shape, results=None):
    assert (hops(workflow), alarms(workflow)) == (chain(shape), [])
    for hop in workflow["handoffs"]:
        assert (hop["origin"], hop["principal"], hop["state"]) == ("recorded", "user:amara", "completed")
        assert hop["scope"] == SCOPES[hop["receiver"]].split()
        assert results is None or hop["result"]["transit"] == results


@pytest.fixture
def model():
    """A local OpenAI API that plays `model.script`."""
    from mock_model import MockModel

    with ThreadingHTTPServer(("127.0.0.1", 0), MockModel) as api:
        api.seen, api.errors, api.url = [], [], f"http://127.0.0.1:{api.server_port}/v1"
        threading.Thread(target=api.serve_forever).start()
        yield api
        api.shutdown()
    assert (api.script, api.errors) == ([], [])


def script(flow):
    passing = [{"agent": a, "to": b, "payload": SAYS[a]} for a, b in zip(AGENTS, AGENTS[1:], strict=False)]
    replies = [{"agent": name, "text": SAYS[name]} for name in AGENTS]
    return {
        "switch": [{**step, "text": step["payload"]} for step in passing] + replies[-1:],
        "nested": passing + replies[::-1],
        "pipeline": replies,
    }[flow]


def openai_team(model, api="responses", as_tools=False, input_filter=None):
    import agents
    from openai import AsyncOpenAI

    from tracebaton.integrations import openai_agents

    openai_agents.instrument(SCOPES)
    assert [type(processor).__module__ for processor in agents.tracing.get_trace_processors()] == [
        openai_agents.__name__
    ]
    kind = agents.OpenAIResponsesModel if api == "responses" else agents.OpenAIChatCompletionsModel
    llm, team = kind("gpt-4o-mini", AsyncOpenAI(base_url=model.url, api_key="none")), None
    for name in reversed(AGENTS):
        agent = agents.Agent(name=name, instructions=f"You are the {name} agent.", model=llm)
        if team and as_tools:
            agent.tools.append(team.as_tool(f"ask_{team.name}", "Asks."))
        elif team:
            agent.handoffs.append(agents.handoff(team, input_filter=input_filter if name == "extraction" else None))
        team = agent
    model.script = script("nested" if as_tools else "switch")
    return team


@pytest.mark.parametrize("api", ["responses", "chat"])
@pytest.mark.parametrize("as_tools", [False, True])
def test_openai_agents(recorded, model, api, as_tools):
    from agents import Runner

    workflow = recorded(Runner.run(openai_team(model, api, as_tools), "Please assess."))
    assert_verified(workflow, *(("tool", "match") if as_tools else ("switch",)))
    assert workflow["usage"]["input_tokens"] > 0


def test_openai_agents_streamed(recorded, model):
    from agents import Runner

    async def stream():
        async for _ in Runner.run_streamed(openai_team(model, "chat"), "Please assess.").stream_events():
            assert tracebaton.current_run() is None

    assert_verified(recorded(stream()), "switch")


@pytest.mark.parametrize(
    ("history", "verdict"), [("Her income is 96,000.", "mismatch"), ("Please assess.", "unverified")]
)
def test_openai_agents_filter_that_rewrites_or_drops(recorded, model, history, verdict):
    from agents import Runner

    def replace(data):
        return data.clone(input_history=history, pre_handoff_items=(), new_items=())

    workflow = recorded(Runner.run(openai_team(model, input_filter=replace), "Please assess."))
    assert hops(workflow) == chain("switch", verdict)


@pytest.fixture(params=["alone", "with OpenInference"])
def langchain_instrumentation(request, recorded):
    from openinference.instrumentation.langchain import LangChainInstrumentor

    if request.param != "alone":
        LangChainInstrumentor().instrument()
        request.addfinalizer(LangChainInstrumentor().uninstrument)


@pytest.mark.parametrize("style", ["edges", "swarm"])
@pytest.mark.parametrize("call", ["invoke", "ainvoke"])
def test_langgraph(recorded, model, langchain_instrumentation, style, call):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph_swarm import create_handoff_tool, create_swarm

    from tracebaton.integrations.langgraph import instrument

    def member(name, to):
        tools = [create_handoff_tool(agent_name=to)] if to and style == "swarm" else []
        llm = ChatOpenAI(model="gpt-4o-mini", base_url=model.url, api_key="none", use_responses_api=False)
        return create_agent(llm, tools, system_prompt=f"You are the {name} agent.", name=name)

    members = [member(name, to) for name, to in zip(AGENTS, [*AGENTS[1:], None], strict=True)]
    if style == "swarm":
        builder = create_swarm(members, default_active_agent="intake")
    else:
        builder = StateGraph(MessagesState).add_sequence(list(zip(AGENTS, members, strict=True)))
        builder.add_edge(START, "intake")
    model.script = script("switch" if style == "swarm" else "pipeline")
    graph, state = instrument(builder, scopes=SCOPES).compile(), {"messages": ["Please assess."]}
    assert [name for name, _ in graph.get_subgraphs()] == AGENTS
    assert_verified(recorded(graph.ainvoke(state) if call == "ainvoke" else lambda: graph.invoke(state)), "switch")


def test_langgraph_plain_state_in_concurrent_invocations(recorded):
    from langgraph.graph import START, StateGraph

    from tracebaton.integrations.langgraph import instrument

    @dataclasses.dataclass
    class State:
        case: int

    async def node(state):
        await asyncio.sleep(0.01 * (state.case % 3))
        return {"case": state.case + 10}

    builder = StateGraph(State).add_sequence([(name, node) for name in AGENTS]).add_edge(START, "intake")
    workflow = recorded(instrument(builder).compile().abatch([State(case) for case in range(3)]))
    assert sorted(hops(workflow)) == sorted(chain("switch") * 3)


@pytest.mark.parametrize("style", ["transfer", "sequence", "graph", "tool"])
def test_adk(recorded, style):
    from google.adk.agents import LlmAgent, SequentialAgent
    from google.adk.apps import App
    from google.adk.models import BaseLlm, LlmResponse
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import AgentTool
    from google.adk.workflow import Workflow
    from google.genai.types import Content, FunctionCall, Part

    from tracebaton.integrations.adk import HandoffPlugin

    steps = script({"transfer": "switch", "tool": "nested"}.get(style, "pipeline"))

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            step = steps.pop(0)
            assert tracebaton.current_run().name == step["agent"]
            parts = [Part(text=step["text"])] if "text" in step else []
            if "to" in step and style == "tool":
                parts.append(Part(function_call=FunctionCall(name=step["to"], args={"request": step["payload"]})))
            elif "to" in step:
                parts.append(
                    Part(function_call=FunctionCall(name="transfer_to_agent", args={"agent_name": step["to"]}))
                )
            yield LlmResponse(content=Content(role="model", parts=parts))

    def agent(name, *later):
        below = [agent(*later)] if later else []
        members = {"tools": [AgentTool(each) for each in below]} if style == "tool" else {"sub_agents": below}
        return LlmAgent(name=name, model=Scripted(model="scripted"), **members)

    if style == "graph":
        root = Workflow(name="line", edges=[("START", *map(agent, AGENTS))])
    elif style == "sequence":
        root = SequentialAgent(name="line", sub_agents=list(map(agent, AGENTS)))
    else:
        root = agent(*AGENTS)
    runner = InMemoryRunner(app=App(name="loans", root_agent=root, plugins=[HandoffPlugin(SCOPES)]))
    workflow = recorded(runner.run_debug("Please assess.", quiet=True))
    assert steps == []
    assert_verified(workflow, *(("tool", "match") if style == "tool" else ("switch",)))


@asynccontextmanager
async def serving(make_app, damage=lambda body: body):
    """Serves on loopback, with no context of the caller's. `damage` plays a proxy that changes requests."""
    import contextvars

    import uvicorn

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        app = make_app(url)

        async def proxy(scope, receive, send):
            async def damaged():
                message = await receive()
                return {**message, "body": damage(message["body"])} if "body" in message else message

            await app(scope, damaged, send)

        http = uvicorn.Server(uvicorn.Config(proxy, log_level="warning"))
        task = asyncio.create_task(http.serve([listener]), context=contextvars.Context())
        yield url
        http.should_exit = True
        await task


def drop_period(body):
    return body.replace(b"annual", b"      ")


async def a2a_chain(streaming, damage=lambda body: body, pause=False):
    from a2a.client import create_client
    from a2a.helpers.proto_helpers import new_task_from_user_message, new_text_message
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part, Role, SendMessageRequest
    from starlette.applications import Starlette

    from tracebaton.integrations.a2a import TracedExecutor, send_message

    cards = {}

    async def ask(sender, receiver):
        request = SendMessageRequest(message=new_text_message(SAYS[sender], role=Role.ROLE_USER))
        async with await create_client(cards[receiver]) as client:
            return [reply async for reply in send_message(client, receiver, request, scope=SCOPES[receiver])]

    class Executor(AgentExecutor):
        async def execute(self, context, event_queue):
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
            task = TaskUpdater(event_queue, context.task_id, context.context_id)
            await task.start_work()
            if tracebaton.current_run().name == "extraction":
                await ask("extraction", "compliance")
            elif pause:
                return await task.requires_input()
            chunk = str(uuid.uuid4())
            await task.add_artifact([Part(text="Pass")], chunk)
            await task.add_artifact([Part(text="ed.")], chunk, append=True)
            await task.complete()

        async def cancel(self, context, event_queue):
            raise NotImplementedError

    def app(url):
        routes = []
        for name in AGENTS[1:]:
            interface = AgentInterface(url=f"{url}/{name}", protocol_binding="JSONRPC", protocol_version="1.0")
            can = AgentCapabilities(streaming=streaming)
            cards[name] = AgentCard(name=name, supported_interfaces=[interface], capabilities=can)
            executor = TracedExecutor(name, Executor(), strict=True)
            routes += create_jsonrpc_routes(
                DefaultRequestHandler(executor, InMemoryTaskStore(), cards[name]), f"/{name}"
            )
        return Starlette(routes=routes)

    async with serving(app, damage), tracebaton.agent("intake"):
        await ask("intake", "extraction")


@pytest.mark.parametrize("streaming", [False, True])
def test_a2a(recorded, streaming):
    workflow = recorded(a2a_chain(streaming))
    assert_verified(workflow, "remote", "match")
    assert all(uuid.UUID(hop["context_id"]) and "-" in hop["task_id"] for hop in workflow["handoffs"])


def test_a2a_rejects_a_changed_message(recorded):
    workflow = recorded(a2a_chain(False, drop_period))
    assert (hops(workflow), workflow["handoffs"][1]["state"]) == (chain("remote", "mismatch"), "rejected")


def test_a2a_task_that_waits_for_input(recorded):
    assert [hop["state"] for hop in recorded(a2a_chain(True, pause=True))["handoffs"]] == [
        "completed",
        "input-required",
    ]


async def mcp_chain(damage=lambda body: body):
    from mcp import Client
    from mcp.server.mcpserver import MCPServer

    from tracebaton.integrations.mcp import AgentTools, call_tool

    server = MCPServer("agents", middleware=[AgentTools({f"run_{name}": name for name in AGENTS})], log_level="WARNING")

    async def ask(sender, receiver):
        async with Client(f"{url}/mcp") as client:
            arguments = {"request": SAYS[sender], "note": None}
            return await call_tool(client, receiver, f"run_{receiver}", arguments, scope=SCOPES[receiver])

    @server.tool(structured_output=False)
    async def run_extraction(request: str, note: str | None) -> str:
        return (await ask("extraction", "compliance")).content[0].text

    @server.tool()
    async def run_compliance(request: str, note: str | None) -> dict[str, float | None]:
        return {"score": 1.0, "limit": None}

    async with serving(lambda _: server.streamable_http_app(), damage) as url, tracebaton.agent("intake"):
        assert not (await ask("intake", "extraction")).is_error


def test_mcp(recorded):
    assert_verified(recorded(mcp_chain()), "tool", "match")


def test_mcp_with_changed_arguments(recorded):
    assert hops(recorded(mcp_chain(drop_period))) == chain("tool", "mismatch")


@pytest.mark.parametrize(
    ("arguments", "last"), [(["generate"], "match"), (["stream"], "match"), (["generate", "lossy"], "unverified")]
)
def test_vercel_ai(server, arguments, last):
    name = subprocess.check_output(["node", NODE_APP / "vercel.mjs", *arguments], env=server.env, text=True).strip()
    workflow = server.settled(name)
    assert (hops(workflow), alarms(workflow)) == (chain("tool", last), [])
    assert {(hop["origin"], hop["principal"]) for hop in workflow["handoffs"]} == {("recorded", "user:amara")}


def test_the_pytest_fixture_fails_a_test_on_findings(tmp_path):
    (tmp_path / "test_agents.py").write_text("""
import pytest, tracebaton

@pytest.mark.parametrize("sent", ["annual 96,000", "96,000"])
def test_loan(handoffs, sent):
    with tracebaton.agent("extraction"):
        tracebaton.produced("annual 96,000")
        with tracebaton.hand_off("compliance", sent) as handoff, tracebaton.receive("compliance", handoff.envelope()):
            pass
""")
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, env=os.environ, capture_output=True, text=True
    )
    assert "1 failed, 1 passed" in done.stdout and "warning source_mismatch" in done.stdout, done.stdout


def test_retries_are_one_handoff_and_a_wider_receiver_is_found(recorded):
    def work():
        with tracebaton.agent("intake"):
            earlier = None
            for fails in (True, False):
                options = {"shape": "remote", "scope": "read:documents", "retry_of": earlier}
                with suppress(TimeoutError), tracebaton.hand_off("extraction", "go", **options) as earlier:
                    with tracebaton.receive("extraction", earlier.envelope(), scope="read:documents write:loans"):
                        if fails:
                            raise TimeoutError

    workflow = recorded(work)
    assert hops(workflow) == [("intake", "extraction", "remote", "match")]
    assert (workflow["handoffs"][0]["retries"], workflow["handoffs"][0]["state"]) == (1, "completed")
    assert alarms(workflow) == [("scope_widening", "intake", "extraction")]


def test_langgraph_supervisor(recorded, model, langchain_instrumentation):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph_supervisor import create_supervisor

    from tracebaton.integrations.langgraph import instrument

    llm = ChatOpenAI(model="gpt-4o-mini", base_url=model.url, api_key="none", use_responses_api=False)
    workers = [create_agent(llm, system_prompt=f"You are the {name} agent.", name=name) for name in AGENTS[1:]]
    builder = create_supervisor(workers, model=llm, prompt="You are the intake agent.", supervisor_name="intake")
    model.script = []
    for name in AGENTS[1:]:
        model.script += [{"agent": "intake", "to": name, "payload": ""}, {"agent": name, "text": SAYS[name]}]
    model.script.append({"agent": "intake", "text": "Done."})
    workflow = recorded(instrument(builder).compile().ainvoke({"messages": ["Please assess."]}))
    there_and_back = [pair for name in AGENTS[1:] for pair in (("intake", name), (name, "intake"))]
    assert (hops(workflow), alarms(workflow)) == ([(*pair, "switch", "match") for pair in there_and_back], [])


def test_a_framework_agent_inside_receive_is_one_run(recorded, model):
    from agents import Runner

    def work():
        with tracebaton.agent("portal"), tracebaton.hand_off("intake", "Please assess.") as handoff:
            with tracebaton.receive("intake", handoff.envelope()) as run:
                Runner.run_sync(openai_team(model), run.payload)

    workflow = recorded(work)
    assert (hops(workflow), alarms(workflow)) == ([("portal", "intake", "delegation", "match"), *chain("switch")], [])
    assert workflow["handoffs"][-1]["actors"] == ["portal", "intake", "extraction"]
