"""Google ADK. The plugin adds to ADK's own agent spans."""

import dataclasses
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.genai.types import Content
from opentelemetry import context, trace

from .._handoff import Handoff
from .._receive import receive
from .._run import AgentRun
from ._shared import Scopes, arrived, hand_over, quotes, start_run

_CALL, _TURN = context.create_key("tracebaton.adk.call"), context.create_key("tracebaton.adk.turn")


@dataclasses.dataclass
class _Call:
    """A handoff whose words have yet to be seen in the receiver's prompt."""

    handoff: Handoff
    receiver: str
    words: str
    answer: str | None = None


@dataclasses.dataclass
class _Turn:
    run: AgentRun
    branch: str | None
    call: _Call | None
    said: str = ""
    transfer_to: str | None = None
    ended: bool = False


class HandoffPlugin(BasePlugin):
    """Records transfers, the steps of workflows and sequences, and agents called as tools.

    What is hashed is the sender's last words or the tool's request, and it is looked for in the
    receiver's first prompt.
    """

    def __init__(self, scopes: Scopes | None = None) -> None:
        super().__init__("tracebaton")
        self._scopes = scopes
        self._last_to_speak: dict[str, _Turn] = {}

    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: CallbackContext) -> None:
        if not isinstance(agent, LlmAgent):
            return
        branch = callback_context.get_invocation_context().branch
        last = self._last_to_speak.get(callback_context.invocation_id)
        call = _current(_CALL)
        if last and (last.transfer_to == agent.name or _follows(last, agent, branch)):
            call = _Call(hand_over(last.run, agent.name, last.said, "switch", self._scopes), agent.name, last.said)
            call.handoff.end()
        if call and call.receiver == agent.name:
            run = receive(agent.name, call.handoff.headers, adopt=trace.get_current_span())
        else:
            call, user = None, callback_context.user_id
            run = start_run(agent.name, context.get_current(), self._scopes, trace.get_current_span(), principal=user)
        # ADK gives each agent a context of its own and drops it afterwards, so nothing is detached.
        turn = _Turn(run, branch, call)
        context.attach(context.set_value(_CALL, None, context.set_value(_TURN, turn, run.context)))

    async def before_model_callback(self, *, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        turn = _current(_TURN)
        if turn and turn.call and turn.run.verified is None:
            if quotes(map(_text, llm_request.contents), turn.call.words):
                arrived(turn.run, turn.call.handoff, turn.call.words)

    async def after_model_callback(self, *, callback_context: CallbackContext, llm_response: LlmResponse) -> None:
        turn = _current(_TURN)
        if turn and not llm_response.partial:
            turn.said = _text(llm_response.content) or turn.said
            self._last_to_speak[callback_context.invocation_id] = turn

    async def after_agent_callback(self, *, agent: BaseAgent, callback_context: CallbackContext) -> None:
        turn = _current(_TURN)
        if turn and turn.run.name == agent.name:
            if turn.call and turn.call.handoff.span.is_recording():
                turn.call.answer = turn.run.result(turn.said)
            turn.run.end()
            turn.ended = True

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> None:
        if isinstance(tool, AgentTool) and (turn := _current(_TURN)):
            request = tool_args.get("request")
            handoff = hand_over(turn.run, tool.agent.name, request or tool_args, "tool", self._scopes)
            call = _Call(handoff, tool.agent.name, request if isinstance(request, str) else "")
            context.attach(context.set_value(_CALL, call))

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, result: Any
    ) -> None:
        if turn := _current(_TURN):
            turn.transfer_to = tool_context.actions.transfer_to_agent or turn.transfer_to
        call = _current(_CALL)
        if call and isinstance(tool, AgentTool) and call.handoff.span.is_recording():
            # With an output schema ADK parses the answer, which is not a change on the way.
            if isinstance(result, str) and result == call.answer:
                call.handoff.result(result)
            call.handoff.end()

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, error: Exception
    ) -> None:
        if isinstance(tool, AgentTool) and (call := _current(_CALL)):
            call.handoff.end(error)

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        self._last_to_speak.pop(invocation_context.invocation_id, None)

    async def on_run_error_callback(self, *, invocation_context: InvocationContext, error: Exception) -> None:
        await self.after_run_callback(invocation_context=invocation_context)


def _current(key: str) -> Any:
    return context.get_value(key)


def _follows(last: _Turn, agent: BaseAgent, branch: str | None) -> bool:
    """Whether `agent` is the next step of a sequence or a graph. Parallel agents are on branches of their own."""
    return last.ended and last.branch == branch and last.run.name != agent.name


def _text(content: Content | None) -> str:
    return "\n".join(part.text for part in (content and content.parts) or () if part.text and not part.thought)
