"""A scripted model, and an MCP server and an A2A agent made with the official SDKs."""

import asyncio
import json
import threading
import uuid

from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from mcp.server.mcpserver import Context, MCPServer
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

PIECES = ["It is ", "approved."]
ANSWER = "".join(PIECES)
FOR_EVER = "Take your time"
cancelled = threading.Event()


async def wait_to_be_cancelled():
    try:
        await asyncio.Event().wait()
    finally:
        cancelled.set()


def chat(body):
    """Calls each tool that it is offered, in turn, and then answers."""
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1, "model": body["model"]}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    message = {"role": "assistant", "content": ANSWER}
    used = sum(it["role"] == "tool" for it in body["messages"])
    for tool in body.get("tools", [])[used : used + 1]:
        arguments = json.dumps({"text": "Is loan LA-5207 sound?"})
        function = {"name": tool["function"]["name"], "arguments": arguments}
        call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
        message = {"role": "assistant", "tool_calls": [call]}
    choice = {"index": 0, "finish_reason": "stop"}
    chunks = [{"choices": [{"index": 0, "delta": {"content": it}}]} for it in PIECES]
    chunks.append({"choices": [{**choice, "delta": {}}], "usage": usage})
    whole = {"object": "chat.completion", "choices": [{**choice, "message": message}]}
    events = [{**head, "object": "chat.completion.chunk", **it} for it in chunks]
    return {**head, **whole, "usage": usage}, events


def responses(body):
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"]}
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    item = {"id": "msg_1", "type": "message", "role": "assistant", "content": [text]}
    usage = {"input_tokens": 10, "output_tokens": 5}
    whole = {**head, "status": "completed", "output": [item], "usage": usage}
    at = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    return whole, [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        *({"type": "response.output_text.delta", **at, "delta": it} for it in PIECES),
        {"type": "response.completed", "response": whole},
    ]


def messages(body):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
    usage, stop = {"input_tokens": 10, "output_tokens": 5}, {"stop_reason": "end_turn"}
    piece = {"type": "content_block_delta", "index": 0}
    return {**head, **stop, "content": [{"type": "text", "text": ANSWER}], "usage": usage}, [
        {"type": "message_start", "message": {**head, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({**piece, "delta": {"type": "text_delta", "text": it}} for it in PIECES),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def model(_):
    async def stream(events, stalls):
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            yield f"{name}data: {json.dumps(event)}\n\n"
            if stalls and PIECES[0] in str(event):
                await wait_to_be_cancelled()
        if "type" not in event:
            yield "data: [DONE]\n\n"

    def route(path, script):
        async def reply(request):
            body = await request.json()
            whole, events = script(body)
            if not body.get("stream"):
                return JSONResponse(whole)
            stalls = FOR_EVER in str(body)
            return StreamingResponse(stream(events, stalls), media_type="text/event-stream")

        return Route(f"/v1/{path}", reply, methods=["POST"])

    listed = JSONResponse({"object": "list", "data": [{"id": "small"}]})
    apis = {"chat/completions": chat, "responses": responses, "messages": messages}
    return Starlette(routes=[Route("/v1/models", listed), *(route(*it) for it in apis.items())])


tool_calls = []


def tools(_):
    server = MCPServer("tools", log_level="ERROR")

    @server.tool()
    async def look_up(text: str, context: Context) -> str:
        tool_calls.append(text)
        await context.report_progress(1, 2)
        if text == FOR_EVER:
            await wait_to_be_cancelled()
        return "Annual income: 96,000"

    @server.tool()
    def pay(amount: int) -> str:
        tool_calls.append(amount)
        return "Paid"

    @server.resource("notes://today")
    def notes() -> str:
        return "Nothing new"

    return server.streamable_http_app()


class Reviewer(AgentExecutor):
    def __init__(self, think):
        self._think = think

    async def execute(self, context, event_queue):
        task = context.current_task or new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        if context.get_user_input() == FOR_EVER:
            await wait_to_be_cancelled()
        await self._think(context.get_user_input())
        for index, piece in enumerate(PIECES):
            await updater.add_artifact([new_text_part(piece)], "verdict", append=index > 0)
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def agent(version="1.0", think=lambda text: asyncio.sleep(0), wrap=lambda executor: executor):
    def build(url):
        card = AgentCard(
            name="Reviewer",
            description="Reviews loans",
            version="1",
            capabilities=AgentCapabilities(streaming=True),
            default_input_modes=["text/plain"],
            default_output_modes=["text/plain"],
            skills=[AgentSkill(id="review", name="Review", description="Review", tags=["loan"])],
            supported_interfaces=[
                AgentInterface(url=url + path, protocol_binding=binding, protocol_version=version)
                for path, binding in [("/rpc", "JSONRPC"), ("/rest", "HTTP+JSON")]
            ],
        )
        handler = DefaultRequestHandler(wrap(Reviewer(think)), InMemoryTaskStore(), card)
        routes = create_agent_card_routes(card)
        routes += create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True)
        routes += create_rest_routes(handler, enable_v0_3_compat=True, path_prefix="/rest")
        return Starlette(routes=routes)

    return build
