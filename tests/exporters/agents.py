"""Two agents and a handoff. Where the telemetry goes is left to the environment."""

from opentelemetry import _logs, trace

tracer, logger = trace.get_tracer("agents"), _logs.get_logger("agents")


def agent(name):
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return tracer.start_as_current_span(f"invoke_agent {name}", attributes=attributes)


handoff = {
    "handoff.sender": "intake",
    "handoff.receiver": "compliance",
    "handoff.scope": ["read:a", "read:b"],
    "handoff.payload_sha256": "a" * 64,
}
with (
    agent("intake"),
    tracer.start_as_current_span("agent.handoff", attributes=handoff),
    agent("compliance") as span,
):
    span.set_attribute("handoff.received_payload_sha256", "b" * 64)
    span.add_event("values", {"text": "café 🙂", "int": 2**53 - 1, "double": 0.5, "bool": True})
    logger.emit(body="checked", severity_number=_logs.SeverityNumber.WARN)
