"""The official Python client drives the MCP server, over HTTP and over stdio."""

import asyncio
import json
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters, stdio_client

ROOT = Path(__file__).parents[2]
CAPTURE = ROOT / "fixtures/captures/openaiagents-openinference-handoffs-faulty"


async def investigate(transport):
    async with Client(transport) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            assert len(result.content[0].text.encode()) <= 24_000
            return json.loads(result.content[0].text)

        assert len((await client.list_tools()).tools) == 8
        [finding] = (await call("list_findings", severity="error"))["findings"]
        workflow = finding["workflow_id"]
        assert (finding["kind"], finding["was"]) == ("meaning_changed", "annual")
        assert len((await call("get_workflow", workflow=workflow))["handoffs"]) == 3
        assert "extract_figures" in str(await call("explain", workflow=workflow, value="96,000"))
        steps = (await call("list_steps", workflow=workflow))["steps"]
        assert await call("get_step", workflow=workflow, step=steps[-1][0])
        assert (await call("search", q="annual"))["hits"][0]["workflow_id"] == workflow
        assert (await call("run_sql", query="SELECT count(*) FROM handoffs"))["rows"] == [[3]]
        endless = "SELECT value FROM generate_series(1, 100000)"
        assert (await call("run_sql", query=endless))["rows"][-1].endswith("more")

        refused = await client.call_tool("get_workflow", {"workflow": "../stats"})
        assert refused.is_error and "no workflow" in refused.content[0].text


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_a_coding_agent_can_find_and_explain_a_fault(serve, transport):
    server = serve()
    server.run("import", CAPTURE)
    command = str(ROOT / "target/debug/tracebaton")
    stdio = StdioServerParameters(command=command, args=["mcp"], env=server.env)
    asyncio.run(investigate(f"{server.url}/mcp" if transport == "http" else stdio_client(stdio)))
