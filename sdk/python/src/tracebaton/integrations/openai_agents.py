"""The OpenAI Agents SDK. Its own spans become OpenTelemetry's, with the handoff fields added."""

import dataclasses
import json
from typing import Any

from agents import tracing
from agents.tracing.processors import default_processor
from opentelemetry import context, trace
from opentelemetry.context import Context

from .._evidence import decision
from .._handoff import Handoff
from .._receive import receive
from .._run import AgentRun, place
from .._telemetry import Attributes, captured, present, tracer
from ._openai_messages import Message, read_messages, text_of
from ._shared import Scopes, arrived, hand_over, quotes, start_run


def instrument(scopes: Scopes | None = None) -> None:
    """Sends the SDK's traces to OpenTelemetry instead of to OpenAI. Other processors stay.

    What is hashed is the sender's last message or the tool's input, and it is looked for in the
    receiver's first prompt.
    """
    others = [p for p in tracing.get_trace_processors() if p is not default_processor() and type(p) is not _Processor]
    tracing.set_trace_processors([*others, _Processor(scopes)])


@dataclasses.dataclass
class _Sent:
    handoff: Handoff
    words: str
    history: list[Message]
    """The conversation as the sender left it."""


@dataclasses.dataclass
class _Node:
    """One of the SDK's traces or spans. Turns and tasks have no span, and stand for their parent."""

    parent: "_Node | None"
    context: Context
    restore: Context
    span: trace.Span | None = None
    run: AgentRun | None = None
    data: Any = None
    received: _Sent | None = None
    """On an agent, until its first prompt has been seen."""
    waiting: _Sent | None = None
    """A switch whose receiver is the next agent to start here, or a tool's call of an agent."""
    conversation: list[Message] = dataclasses.field(default_factory=list)
    answer: str | None = None

    def nearest(self, *kinds: type) -> "_Node | None":
        return self if isinstance(self.data, kinds) else self.parent and self.parent.nearest(*kinds)


class _Processor(tracing.TracingProcessor):
    def __init__(self, scopes: Scopes | None) -> None:
        self._scopes = scopes
        self._open: dict[str, _Node] = {}

    def on_trace_start(self, started: tracing.Trace) -> None:
        outer = context.get_current()
        attributes = {
            "gen_ai.operation.name": "invoke_workflow",
            "gen_ai.workflow.name": started.name,
            "gen_ai.conversation.id": getattr(started, "group_id", None),
        }
        span = tracer.start_span(f"invoke_workflow {started.name}", outer, attributes=present(attributes))
        self._open[started.trace_id] = _Node(None, trace.set_span_in_context(span, outer), outer, span)

    def on_trace_end(self, ended: tracing.Trace) -> None:
        if (node := self._open.pop(ended.trace_id, None)) and node.span:
            node.span.end()

    def on_span_start(self, span: tracing.Span[Any]) -> None:
        parent = self._open.get(span.parent_id or "") or self._open.get(span.trace_id)
        if parent is None:
            return
        data = span.span_data
        node = self._open[span.span_id] = _Node(parent, parent.context, context.get_current(), data=data)
        if isinstance(data, tracing.AgentSpanData):
            node.run = self._start_agent(node, parent)
            node.context = node.run.context
        elif operation := _OPERATIONS.get(data.type):
            name = f"{operation} {getattr(data, 'name', '')}".strip()
            node.span = tracer.start_span(name, parent.context, attributes={"gen_ai.operation.name": operation})
            node.context = trace.set_span_in_context(node.span, parent.context)
        # A streamed run may end a span in another task, where a token could not be detached.
        context.attach(node.context)

    def on_span_end(self, span: tracing.Span[Any]) -> None:
        node = self._open.pop(span.span_id, None)
        if node is None:
            return
        if context.get_current() is node.context:
            context.attach(node.restore)
        agent = node.nearest(tracing.AgentSpanData)
        attributes: Attributes = {}
        match data := span.span_data:
            case tracing.HandoffSpanData() if data.to_agent and agent and agent.run and agent.parent:
                words = _last_words(agent.conversation)
                handoff = hand_over(agent.run, data.to_agent, words, "switch", self._scopes)
                agent.parent.waiting = _Sent(handoff, words, agent.conversation)
                handoff.end()
            case tracing.ResponseSpanData() | tracing.GenerationSpanData():
                attributes = _model_call(data, agent)
            case tracing.FunctionSpanData():
                attributes = _tool_call(data, node)
            case tracing.GuardrailSpanData():
                decision("guardrail", "deny" if data.triggered else "allow", policy=data.name)
            case tracing.AgentSpanData() if node.run and node.parent and not node.parent.waiting:
                tool = node.parent.nearest(tracing.FunctionSpanData)
                if tool and tool.waiting and tool.waiting.handoff.id == node.run.handoff_id:
                    tool.answer = node.run.result(_last_words(node.conversation))
        if recorded := (node.run.span if node.run else node.span):
            recorded.set_attributes(present(attributes))
            if span.error:
                recorded.set_status(trace.StatusCode.ERROR, span.error["message"])
            recorded.end()

    def _start_agent(self, node: _Node, parent: _Node) -> AgentRun:
        name = node.data.name
        sent, parent.waiting = parent.waiting, None
        tool = parent.nearest(tracing.FunctionSpanData)
        if sent is None and tool and (sender := place(tool.context).run) and not tool.waiting:
            words = _request(tool.data.input)
            sent = tool.waiting = _Sent(hand_over(sender, name, words, "tool", self._scopes), words, [])
        if sent is None:
            return start_run(name, parent.context, self._scopes)
        node.received = sent
        token = context.attach(parent.context)
        try:
            return receive(name, sent.handoff.headers)
        finally:
            context.detach(token)

    def shutdown(self) -> None:
        """The tracer provider does the exporting."""

    def force_flush(self) -> None:
        """The tracer provider does the exporting."""


_OPERATIONS = {"function": "execute_tool", "response": "chat", "generation": "chat"}


def _model_call(data: Any, agent: _Node | None) -> Attributes:
    response, usage = getattr(data, "response", None), data.usage or {}
    prompt = read_messages(data.input)
    reply = read_messages(response.output if response else getattr(data, "output", None))
    if agent and agent.run and prompt:
        if agent.received:
            _check(agent.run, agent.received, prompt)
        agent.received, agent.conversation = None, prompt + reply
    return {
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": response.model if response else getattr(data, "model", None),
        "gen_ai.usage.input_tokens": usage.get("input_tokens"),
        "gen_ai.usage.output_tokens": usage.get("output_tokens"),
        "gen_ai.system_instructions": captured(
            [{"type": "text", "content": response.instructions}] if response and response.instructions else None
        ),
        "gen_ai.input.messages": captured(prompt or None),
        "gen_ai.output.messages": captured(reply or None),
    }


def _check(run: AgentRun, sent: _Sent, prompt: list[Message]) -> None:
    """An input filter may drop the sender's message on purpose. Only other words in its place are a change."""
    last = _last_words(prompt)
    if quotes(map(text_of, prompt), sent.words):
        arrived(run, sent.handoff, sent.words)
    elif sent.history and last and last not in map(text_of, sent.history):
        arrived(run, sent.handoff, last)


def _tool_call(data: tracing.FunctionSpanData, node: _Node) -> Attributes:
    if node.waiting:
        # An output type or an extractor reshapes the answer, which is not a change on the way.
        if data.output == node.answer:
            node.waiting.handoff.result(data.output)
        node.waiting.handoff.end()
    return {
        "gen_ai.tool.name": data.name,
        "gen_ai.tool.call.arguments": captured(data.input),
        "gen_ai.tool.call.result": captured(None if data.output is None else str(data.output)),
    }


def _request(arguments: str | None) -> str:
    """The only text among a tool's arguments, as `Agent.as_tool` has, or else all of them."""
    try:
        [text] = json.loads(arguments or "").values()
    except (ValueError, AttributeError):
        text = None
    return text if isinstance(text, str) else arguments or ""


def _last_words(conversation: list[Message]) -> str:
    spoken = (text_of(message) for message in reversed(conversation) if message["role"] in ("user", "assistant"))
    return next(filter(None, spoken), "")
