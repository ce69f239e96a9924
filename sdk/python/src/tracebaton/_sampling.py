"""Sampling that cannot lose the evidence."""

from collections.abc import Sequence

from opentelemetry.context import Context
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Sampler, SamplingResult
from opentelemetry.trace import Link, SpanKind, TraceState
from opentelemetry.util.types import Attributes

# A handoff's span means little without the runs at its two ends.
_KEPT = ("agent.handoff", "agent.decision", "invoke_agent", "invoke_workflow")


class EvidenceSampler(Sampler):
    """Always records agent runs, handoffs, denials and high-stakes actions. `others` decides the rest."""

    def __init__(self, others: Sampler) -> None:
        self._others = others

    def should_sample(
        self,
        parent_context: Context | None,
        trace_id: int,
        name: str,
        kind: SpanKind | None = None,
        attributes: Attributes = None,
        links: Sequence[Link] | None = None,
        trace_state: TraceState | None = None,
    ) -> SamplingResult:
        stated = attributes or {}
        kept = name.startswith(_KEPT) or stated.get("decision.high_stakes") or stated.get("decision.outcome") == "deny"
        sampler = ALWAYS_ON if kept else self._others
        return sampler.should_sample(parent_context, trace_id, name, kind, attributes, links, trace_state)

    def get_description(self) -> str:
        return f"EvidenceSampler{{{self._others.get_description()}}}"
