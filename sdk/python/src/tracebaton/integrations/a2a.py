"""The A2A SDK, over JSON-RPC or REST. What is hashed is the content of a message's or an artifact's parts."""

from collections.abc import AsyncIterator, Iterable
from typing import Any, cast

from a2a.client import Client, ClientCallContext
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import Event, EventQueue
from a2a.types import (
    Message,
    Part,
    SendMessageRequest,
    StreamResponse,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
    TaskStatus,
    TaskStatusUpdateEvent,
)
from google.protobuf.json_format import MessageToDict
from opentelemetry import context as otel_context

from .._handoff import Handoff
from .._receive import RejectedPayload, receive
from .._run import AgentRun
from .._run import TaskState as State


def payload_of(parts: Iterable[Part]) -> object:
    """One part's text, data, URL or base64 bytes; or a list of them."""
    members = [MessageToDict(part) for part in parts]
    contents = [next((m[kind] for kind in ("text", "data", "url", "raw") if kind in m), None) for m in members]
    return contents[0] if len(contents) == 1 else contents


async def send_message(
    client: Client,
    receiver: str,
    request: SendMessageRequest,
    *,
    context: ClientCallContext | None = None,
    **options: Any,
) -> AsyncIterator[StreamResponse]:
    """`client.send_message` as a handoff to `receiver`. `options` are those of `hand_off`."""
    message = request.message
    options = {"task_id": message.task_id, "context_id": message.context_id or None, **options}
    handoff = Handoff(receiver, payload_of(message.parts), shape="remote", **options)
    context = context or ClientCallContext()
    headers = {**(context.service_parameters or {}), **handoff.headers}
    replies = client.send_message(request, context=context.model_copy(update={"service_parameters": headers}))
    answer = _Answer(continues=bool(message.task_id))
    failure = None
    try:
        while True:
            # Current only while the client works: between replies the caller is in charge.
            token = otel_context.attach(handoff.context)
            try:
                reply = await anext(replies, None)
            finally:
                otel_context.detach(token)
            if reply is None:
                return
            if answer.add(getattr(reply, reply.WhichOneof("payload") or "task")):
                handoff.result(answer.payload())
            handoff.span.set_attributes(answer.ids)
            yield reply
    except Exception as error:
        failure = error
        raise
    finally:
        handoff.end(failure)
        await cast("Any", replies).aclose()


class TracedExecutor(AgentExecutor):
    """Runs `executor` as the receiving agent `name`. `options` are those of `receive`."""

    def __init__(self, name: str, executor: AgentExecutor, **options: Any) -> None:
        self._name, self._executor, self._options = name, executor, options

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        headers = context.call_context.state.get("headers", {})
        payload = payload_of(context.message.parts if context.message else ())
        try:
            run = receive(self._name, headers, payload, task_id=context.task_id, **self._options)
        except RejectedPayload:
            status = TaskStatus(state=TaskState.TASK_STATE_REJECTED)
            await event_queue.enqueue_event(
                TaskStatusUpdateEvent(task_id=context.task_id, context_id=context.context_id, status=status)
                if context.current_task
                else Task(id=context.task_id, context_id=context.context_id, status=status)
            )
            return
        with run:
            run.span.set_attribute("handoff.context_id", context.context_id or "")
            await self._executor.execute(context, _Watched(event_queue, run, bool(context.current_task)))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await self._executor.cancel(context, event_queue)


class _Watched(EventQueue):
    """Records the task's states and its answer on their way to the client."""

    def __init__(self, queue: EventQueue, run: AgentRun, continues: bool) -> None:
        self._queue, self._run, self._answer = queue, run, _Answer(continues)

    async def enqueue_event(self, event: Event) -> None:
        before = self._answer.state
        if self._answer.add(event):
            self._run.result(self._answer.payload())
        if self._answer.state not in (before, "unspecified"):
            self._run.state(cast("State", self._answer.state))
        await self._queue.enqueue_event(event)


class _Answer:
    """The task as either side sees it build up, streamed or whole."""

    def __init__(self, continues: bool) -> None:
        # A later turn's stream leaves out earlier artifacts, so the two sides would see different answers.
        self._continues = continues
        self._parts: dict[str, list[Part]] = {}
        self.state = "unspecified"
        self.ids: dict[str, str] = {}

    def add(self, event: Event) -> bool:
        """Returns whether the answer is now complete."""
        if isinstance(event, Message):
            self._parts = {"": list(event.parts)}
            return True
        task_id = event.id if isinstance(event, Task) else event.task_id
        self.ids = {"handoff.task_id": task_id, "handoff.context_id": event.context_id}
        if isinstance(event, TaskArtifactUpdateEvent):
            parts = self._parts.setdefault(event.artifact.artifact_id, [])
            parts[len(parts) if event.append else 0 :] = event.artifact.parts
            return False
        if isinstance(event, Task):
            self._parts = {artifact.artifact_id: list(artifact.parts) for artifact in event.artifacts}
        self.state = TaskState.Name(event.status.state).removeprefix("TASK_STATE_").lower().replace("_", "-")
        if self.state == "completed" and not self._parts:
            self._parts = {"": list(event.status.message.parts)}
        return self.state == "completed" and not self._continues

    def payload(self) -> object:
        return payload_of(part for parts in self._parts.values() for part in parts)
