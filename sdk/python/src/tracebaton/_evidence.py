"""What an agent produced, saw, decided and did."""

from collections.abc import Iterable
from typing import TypeVar

from opentelemetry import context, trace

from ._hashing import form_of, try_sha256
from ._run import emit, place
from ._telemetry import OpenSpan, as_text, captured, masked, present, tracer

R = TypeVar("R")


def produced(output: R) -> R:
    """Records the hash of the current agent's output, to compare with what it hands on."""
    form = form_of(output)
    if digest := try_sha256(output, form):
        emit("agent.output", {"output_sha256": digest, "handoff.hash_form": form})
    return output


def prompt(content: object) -> None:
    """Keeps the full input of a model call, apart from the current span and under its ids."""
    text = as_text(content)
    if text is not None:
        stamp = {"agent.prompt_hash": try_sha256(content, form_of(content)), "agent.prompt_len": len(text)}
        trace.get_current_span().set_attributes(present(stamp))
        emit("tracebaton.content", {}, text)


def decision(
    type: str,
    outcome: str,
    *,
    reasoning: str | None = None,
    options: Iterable[str] | None = None,
    policy: str | None = None,
    input: object = None,
    action: str | None = None,
    high_stakes: bool = False,
) -> None:
    """Records a choice and why it was made. A denial is the outcome `deny`."""
    emit(
        "agent.decision",
        {
            "decision.type": type,
            "decision.outcome": outcome,
            "decision.reasoning": masked(reasoning),
            "decision.options": None if options is None else [masked(option) for option in options],
            "decision.policy": policy,
            "decision.input": captured(input),
            "decision.input_sha256": None if input is None else try_sha256(input, form_of(input)),
            "decision.action": action,
            "decision.high_stakes": high_stakes or None,
        },
    )


def action(
    name: str, arguments: object = None, *, reasoning: str | None = None, options: Iterable[str] | None = None
) -> OpenSpan:
    """Records a high-stakes action, done inside the `with` block. Its reasons are written first."""
    parent = context.get_current()
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": captured(arguments),
        "decision.high_stakes": True,
    }
    block = OpenSpan()
    block.span = tracer.start_span(f"execute_tool {name}", place().anchor(parent), attributes=present(attributes))
    block.context = trace.set_span_in_context(block.span, parent)
    with trace.use_span(block.span):
        decision("action", "taken", reasoning=reasoning, options=options, action=name, high_stakes=True)
    return block
