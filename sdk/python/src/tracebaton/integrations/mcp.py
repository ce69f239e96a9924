"""MCP tools with an agent behind them. The headers travel in the request's `_meta`."""

import json
from collections.abc import Mapping
from typing import Any, cast

from mcp import Client, ClientSession
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, CallToolResult

from .._handoff import Handoff
from .._receive import RejectedPayload, receive


async def call_tool(
    client: Client | ClientSession, receiver: str, tool: str, arguments: dict[str, Any] | None = None, **options: Any
) -> CallToolResult:
    """`client.call_tool` as a handoff to `receiver`. `options` are those of `hand_off`."""
    with Handoff(receiver, arguments or {}, shape="tool", **options) as handoff:
        # The arguments as they were hashed, so that dates and models are spelled one way.
        result = await client.call_tool(tool, json.loads(handoff.body), meta=cast("Any", handoff.headers))
        handoff.result(_answer(result))
        if result.is_error:
            handoff.fail("tool_error")
        return result


class AgentTools:
    """Server middleware that runs tools as agents. `agents` maps a tool's name to its agent's.

    `options` are those of `receive`.
    """

    def __init__(self, agents: Mapping[str, str], **options: Any) -> None:
        self._agents, self._options = agents, options

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        params = ctx.params or {}
        name = self._agents.get(str(params.get("name"))) if ctx.method == "tools/call" else None
        if name is None:
            return await call_next(ctx)
        try:
            run = receive(name, ctx.meta or {}, params.get("arguments") or {}, **self._options)
        except RejectedPayload as error:
            raise MCPError(INVALID_PARAMS, str(error)) from None
        with run:
            reply = await call_next(ctx)
            wire = reply if isinstance(reply, dict) else reply.model_dump(by_alias=True) if reply else {}
            if wire.get("resultType") == "input_required":
                run.state("input-required")
            elif "content" in wire:
                result = CallToolResult.model_validate(wire)
                run.result(_answer(result))
                run.state("failed" if result.is_error else "completed")
            return reply


def _answer(result: CallToolResult) -> object:
    if result.structured_content is not None:
        return result.structured_content
    return [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
