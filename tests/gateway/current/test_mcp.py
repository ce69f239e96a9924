"""MCP's client and server, with sessions and without."""

import asyncio

import pytest
import upstreams
from clients import mcp_client
from mcp.shared.exceptions import MCPError

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.parametrize(
        ("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")]
    ),
]


@pytest.fixture(scope="module")
def gateway(gateway_to):
    return gateway_to(tools=("mcp", upstreams.tools))


@pytest.fixture(autouse=True)
def speaks(gateway, version):
    upstreams.tool_calls.clear()
    yield
    assert gateway.upstreams["tools"].requests[-1]["mcp-protocol-version"] == version


async def test_tools_are_listed_and_called(gateway, mode):
    async with mcp_client(gateway, mode=mode) as client:
        assert [it.name for it in (await client.list_tools()).tools] == ["look_up", "pay"]
        assert (await client.read_resource("notes://today")).contents[0].text == "Nothing new"
        result = await client.call_tool("look_up", {"text": "LA-5207"})
    assert result.content[0].text == "Annual income: 96,000"
    workflow = gateway.workflow(lambda it: it["agents"][0]["tools"])
    assert [(it["name"], it["tools"]) for it in workflow["agents"]] == [("planner", ["look_up"])]
    assert (workflow["state"], workflow["findings"]) == ("completed", [])


async def test_progress_is_streamed_and_a_call_can_be_cancelled(gateway, mode):
    progressed = asyncio.Event()

    async def note(*_):
        progressed.set()

    async with mcp_client(gateway, mode=mode) as client:
        arguments = {"text": upstreams.FOR_EVER}
        call = asyncio.create_task(client.call_tool("look_up", arguments, progress_callback=note))
        await asyncio.wait_for(progressed.wait(), 60)
        call.cancel()
        await gateway.until(upstreams.cancelled)
    assert gateway.workflow()["agents"][0]["tools"] == ["look_up"]


async def test_a_denied_call_leaves_the_connection_usable(gateway, mode):
    async with mcp_client(gateway, "intern", mode) as client:
        with pytest.raises(MCPError, match="no-intern"):
            await client.call_tool("look_up", {"text": "LA-5207"})
        assert (await client.list_tools()).tools
    assert upstreams.tool_calls == []


async def test_a_held_call_goes_through_once_it_is_approved(gateway, mode):
    async with mcp_client(gateway, mode=mode) as client:
        with pytest.raises(MCPError) as held:
            await client.call_tool("pay", {"amount": len(mode)})
        assert upstreams.tool_calls == []
        gateway.server.run("approvals", "approve", held.value.error.data["approval"])
        assert (await client.call_tool("pay", {"amount": len(mode)})).content[0].text == "Paid"
    assert upstreams.tool_calls == [len(mode)]
