"""LangGraph. Each agent node becomes a run, and each move from one to the next a handoff."""

import dataclasses
import sys
import weakref
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from langchain_core.messages import convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.channels import LastValue
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import get_runtime
from langgraph.types import Command
from opentelemetry import context, trace

from .._receive import receive
from .._run import AgentRun
from ._shared import Scopes, hand_over, start_run

Builder = TypeVar("Builder", bound=StateGraph[Any, Any, Any, Any])


@dataclasses.dataclass
class _Turn:
    run: AgentRun
    step: int
    wrote: dict[str, Any] = dataclasses.field(default_factory=dict)


def instrument(builder: Builder, agents: Collection[str] | None = None, scopes: Scopes | None = None) -> Builder:
    """Call before `compile`. `agents` names the nodes that are agents: by default, all but tool nodes.

    What is hashed is the last message that the sender wrote, or else its update to the state, and it
    is compared with the same part of the state that the receiver is given.
    """
    if unknown := set(agents or ()) - set(builder.nodes):
        raise ValueError(f"the graph has no node named {', '.join(sorted(unknown))}")
    graph = _Graph(builder, scopes)
    for name, node in builder.nodes.items():
        if name in agents if agents is not None else not isinstance(node.runnable, ToolNode):
            builder.nodes[name] = dataclasses.replace(node, runnable=graph.traced(name, node.runnable))
    return builder


class _Graph:
    def __init__(self, builder: StateGraph[Any, Any, Any, Any], scopes: Scopes | None) -> None:
        self._scopes = scopes
        self._replaced = {key for key, channel in builder.channels.items() if isinstance(channel, LastValue)}
        # The stream writer is the one public object that lives exactly as long as an invocation.
        self._finished: weakref.WeakKeyDictionary[object, dict[str, list[_Turn]]] = weakref.WeakKeyDictionary()

    def traced(self, name: str, node: Any) -> Runnable[Any, Any]:
        def invoke(state: Any, config: RunnableConfig) -> Any:
            with self._turn(name, state, config) as turn:
                return _note(turn, node.invoke(state, config))

        async def ainvoke(state: Any, config: RunnableConfig) -> Any:
            with self._turn(name, state, config) as turn:
                return _note(turn, await node.ainvoke(state, config))

        return RunnableLambda(invoke, ainvoke, name=name)

    @contextmanager
    def _turn(self, name: str, state: Any, config: RunnableConfig) -> Iterator[_Turn]:
        step, namespace = config["metadata"]["langgraph_step"], config["metadata"]["langgraph_checkpoint_ns"]
        invocation = self._finished.setdefault(get_runtime().stream_writer, {})
        finished = invocation.setdefault(namespace.rpartition("|")[0], [])
        earlier = [turn for turn in finished if turn.step < step]
        latest = [turn for turn in earlier if turn.step == earlier[-1].step]
        turn, failure = _Turn(self._start(name, state, step, latest), step), None
        token = context.attach(turn.run.context)
        try:
            yield turn
        except ParentCommand as command:  # How a handoff tool leaves its subgraph.
            _note(turn, command.args[0])
            raise
        except GraphBubbleUp:  # An interrupt is not a failure.
            raise
        except Exception as error:
            failure = error
            raise
        finally:
            context.detach(token)
            turn.run.end(failure)
            if failure is None:
                finished.append(turn)

    def _start(self, name: str, state: Any, step: int, senders: list[_Turn]) -> AgentRun:
        adopt = _framework_span()
        # A run has one handoff id, so several senders are left for the server to infer.
        if len(senders) == 1 and senders[0].run.name != name:
            sent, received = self._compared(senders[0], _members(state), step)
            handoff = hand_over(senders[0].run, name, sent, "switch", self._scopes)
            handoff.end()
            return receive(name, handoff.headers, *received, adopt=adopt)
        workflow = senders[0].run.workflow_id if senders else None
        return start_run(name, context.get_current(), self._scopes, adopt, workflow=workflow)

    def _compared(self, sender: _Turn, state: dict[str, Any], step: int) -> tuple[object, list[object]]:
        """What was sent, and what arrived in its place. Nothing, if the graph may have meant to change it."""
        sent: object
        if sent := next(_words(sender.wrote.get("messages")), ""):
            messages = state.get("messages")
            received: object = sent if sent in _words(messages) else next(_words(messages), "")
        else:
            # A reducer merges its key with what was there, so only plain keys arrive as written.
            plain = [key for key in sender.wrote if key in self._replaced and key in state]
            sent, received = {key: sender.wrote[key] for key in plain}, {key: state[key] for key in plain}
        # A node between the two, or a `Send` with an input of its own, is free to pass on something else.
        direct = step == sender.step + 1 and not _was_sent()
        return sent, [received] if received and (direct or received == sent) else []


def _was_sent() -> bool:
    return "__pregel_push" in get_config()["metadata"]["langgraph_triggers"]


def _framework_span() -> trace.Span | None:
    """OpenInference records LangGraph without making its spans current."""
    instrumentation = sys.modules.get("openinference.instrumentation.langchain")
    if instrumentation and instrumentation.LangChainInstrumentor().is_instrumented_by_opentelemetry:
        span: trace.Span | None = instrumentation.get_current_span()
        return span
    return None


def _note(turn: _Turn, output: Any) -> Any:
    for item in output if isinstance(output, list) else [output]:
        turn.wrote |= _members(item.update if isinstance(item, Command) else item)
    return output


def _members(state: Any) -> dict[str, Any]:
    return dict(state) if isinstance(state, Mapping) else dict(getattr(state, "__dict__", {}))


def _words(messages: Any) -> Iterator[str]:
    """Each message's text, newest first. The boilerplate of handoff tools and of a supervisor is passed over."""
    for message in reversed(messages if isinstance(messages, list) else [messages] if messages else []):
        try:
            [parsed] = convert_to_messages([message])
        except (ValueError, NotImplementedError):
            continue
        if parsed.type != "tool" and parsed.text and not parsed.response_metadata.get("__is_handoff_back"):
            yield str(parsed.text)
