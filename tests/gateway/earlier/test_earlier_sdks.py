"""The clients and servers of A2A 0.3 and of MCP's first SDK."""

import uuid

import httpx
import pytest
from a2a.client import A2ACardResolver, A2AClientError, ClientConfig, ClientFactory
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, DataPart, Message, Part, Role
from a2a.utils import new_task
from mcp import ClientSession, McpError
from mcp.client.streamable_http import streamable_http_client
from mcp.server.fastmcp import FastMCP

pytestmark = pytest.mark.anyio
APPS = {"JSONRPC": A2AStarletteApplication, "HTTP+JSON": A2ARESTFastAPIApplication}
ROUTES = {"JSONRPC": "rpc", "HTTP+JSON": "rest"}


class Echo(AgentExecutor):
    async def execute(self, context, event_queue):
        task = new_task(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.add_artifact(context.message.parts)
        await updater.complete()

    async def cancel(self, context, event_queue):
        raise NotImplementedError


def agent(binding):
    def build(url):
        card = AgentCard(
            name="Echo",
            description="Repeats what it is told",
            version="1",
            url=url,
            preferred_transport=binding,
            capabilities=AgentCapabilities(streaming=True),
            default_input_modes=[],
            default_output_modes=[],
            skills=[],
        )
        return APPS[binding](card, DefaultRequestHandler(Echo(), InMemoryTaskStore())).build()

    return build


def tools(_):
    server = FastMCP("tools", log_level="ERROR")

    @server.tool()
    def double(number: int) -> int:
        return 2 * number

    return server.streamable_http_app()


@pytest.fixture(scope="module")
def gateway(gateway_to):
    agents = {route: ("a2a", agent(binding)) for binding, route in ROUTES.items()}
    return gateway_to(tools=("mcp", tools), **agents)


async def hand_off(gateway, sender, binding, streaming):
    async with httpx.AsyncClient(headers=gateway.headers(sender), timeout=60) as http:
        card = await A2ACardResolver(http, gateway.url(ROUTES[binding])).get_agent_card()
        config = ClientConfig(streaming, httpx_client=http, supported_transports=[binding])
        parts = [Part(DataPart(data={"amount": 96000}))]
        message = Message(message_id=str(uuid.uuid4()), role=Role.user, parts=parts)
        replies = ClientFactory(config).create(card).send_message(message)
        return [task async for task, _ in replies][-1]


@pytest.mark.parametrize("binding", ROUTES)
@pytest.mark.parametrize("streaming", [False, True])
async def test_a2a(gateway, binding, streaming):
    task = await hand_off(gateway, "planner", binding, streaming)
    assert task.artifacts[0].parts[0].root.data == {"amount": 96000}
    [handoff] = gateway.workflow()["handoffs"]
    assert (handoff["task_id"], handoff["state"]) == (task.id, "completed")
    assert handoff["payload"]["sent_sha256"] == handoff["result"]["sent_sha256"]

    with pytest.raises(A2AClientError, match="no-intern" if binding == "JSONRPC" else "403"):
        await hand_off(gateway, "intern", binding, streaming)
    assert gateway.upstreams[ROUTES[binding]].requests[-1]["method"] == "GET"


async def double(gateway, caller):
    async with (
        httpx.AsyncClient(headers=gateway.headers(caller), timeout=60) as http,
        streamable_http_client(gateway.url("tools"), http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        try:
            return (await session.call_tool("double", {"number": 21})).content[0].text
        except McpError as error:
            return error.error.message


async def test_mcp(gateway):
    assert await double(gateway, "planner") == "42"
    assert gateway.workflow()["agents"][0]["tools"] == ["double"]
    assert "no-intern" in await double(gateway, "intern")
