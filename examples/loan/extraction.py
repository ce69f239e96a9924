"""The second agent, an A2A server: reads the figures and posts them to compliance. Prints its URL."""

import asyncio
import os
import signal
import socket
import sys
import urllib.request
from typing import Any

import redis
import uvicorn
from a2a.helpers.proto_helpers import get_data_parts, new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part
from opentelemetry import trace
from starlette.applications import Starlette

import tracebaton
from tracebaton.integrations.a2a import TracedExecutor

SCOPE = ["read:extracted", "send:email"]


def extract_figures(application: dict[str, Any]) -> dict[str, Any]:
    """A tool, recorded as any GenAI instrumentation would."""
    figures = {"email": application["email"], "income": {"amount": 96000, "period": "annual"}}
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "extract_figures",
        "gen_ai.tool.call.result": tracebaton.canonical(figures).decode(),
    }
    with trace.get_tracer("extraction").start_as_current_span("execute_tool extract_figures", attributes=attributes):
        return figures


def broken(figures: dict[str, Any]) -> str:
    """Hands on a scripted model's summary, which keeps the number and drops its period."""
    summary = f"Applicant {figures['email']} has income {figures['income']['amount']:,}."
    with tracebaton.hand_off("compliance", summary, shape="remote", scope=SCOPE) as handoff:
        return post(handoff, handoff.body)


def repaired(figures: dict[str, Any]) -> str:
    """Stores the figures whole, and hands on a reference to them."""
    key = f"figures:{tracebaton.payload_sha256(figures)}"
    redis.Redis.from_url(os.environ["REDIS_URL"]).set(key, tracebaton.canonical(figures))
    with tracebaton.hand_off("compliance", figures, shape="remote", scope=SCOPE, ref=key) as handoff:
        return post(handoff, b"")


def post(handoff: tracebaton.Handoff, body: bytes) -> str:
    with urllib.request.urlopen(urllib.request.Request(os.environ["COMPLIANCE_URL"], body, handoff.headers)) as reply:
        answer: bytes = handoff.result(reply.read())
    return answer.decode()


class Extraction(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        figures = tracebaton.produced(extract_figures(get_data_parts(context.message.parts)[0]))
        answer = await asyncio.to_thread(repaired if "--repaired" in sys.argv else broken, figures)
        await updater.add_artifact([Part(text=answer)])
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id or "", context.context_id or "").cancel()


tracebaton.setup("extraction", capture_payloads=True)
signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Exiting normally sends the last spans.
listener = socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}"
interface = AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
job = "Pulls the figures out of an applicant's documents."
card = AgentCard(
    name="extraction",
    description=job,
    version="extract-v7",
    supported_interfaces=[interface],
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["application/json"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="extract", name="Extract figures", description=job, tags=["loans"])],
)
handler = DefaultRequestHandler(TracedExecutor("extraction", Extraction(), strict=True), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
print(url, flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
