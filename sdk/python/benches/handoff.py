"""One handoff of 2 KB, through this package and by hand on plain OpenTelemetry."""

import hashlib
import json
import time
from collections.abc import Callable
from pathlib import Path

import rfc8785
from opentelemetry import _logs, propagate, trace
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk.trace import TracerProvider

import tracebaton

PAYLOAD = json.loads((Path(__file__).parents[3] / "fixtures/payload-2kb.json").read_text())

tracer = TracerProvider().get_tracer("by hand")
trace.set_tracer_provider(TracerProvider())
_logs.set_logger_provider(LoggerProvider())
logger = _logs.get_logger("by hand")
tracebaton.setup()


def with_sdk() -> None:
    with tracebaton.hand_off("compliance", PAYLOAD, shape="remote", scope=["read:extracted"]) as handoff:
        with tracebaton.receive("compliance", handoff.headers, PAYLOAD) as run:
            assert run.verified


def by_hand(dumps: Callable[[dict], bytes], start_event: bool) -> None:
    sent = hashlib.sha256(dumps(PAYLOAD)).hexdigest()
    attributes = {
        "handoff.task_id": "t-1",
        "handoff.sender": "extraction",
        "handoff.receiver": "compliance",
        "handoff.principal": "user:amara",
        "handoff.scope": ["read:extracted"],
        "handoff.payload_sha256": sent,
    }
    with tracer.start_as_current_span("agent.handoff", attributes=attributes):
        if start_event:
            logger.emit(event_name="agent.handoff", attributes=attributes)
        headers = {"x-payload-sha256": sent}
        propagate.inject(headers)

        received = hashlib.sha256(dumps(PAYLOAD)).hexdigest()
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "compliance",
            "handoff.received_payload_sha256": received,
            "handoff.payload_hash_match": received == headers["x-payload-sha256"],
        }
        with tracer.start_as_current_span("invoke_agent compliance", propagate.extract(headers), attributes=attributes):
            pass


def sorted_json(value: dict) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


WAYS = {
    "tracebaton": with_sdk,
    "by hand": lambda: by_hand(rfc8785.dumps, start_event=True),
    "by hand, no start event": lambda: by_hand(rfc8785.dumps, start_event=False),
    "by hand, json.dumps": lambda: by_hand(sorted_json, start_event=True),
    "json.dumps, no start event": lambda: by_hand(sorted_json, start_event=False),
}

# The fastest of many short rounds, which a busy machine does not disturb.
best = dict.fromkeys(WAYS, float("inf"))
with tracebaton.agent("extraction", principal="user:amara", scope="read:*"):
    for _ in range(300):
        for name, way in WAYS.items():
            start = time.process_time()
            for _ in range(5):
                way()
            best[name] = min(best[name], (time.process_time() - start) / 5 * 1e6)
for name, micros in best.items():
    print(f"{name:28} {micros:6.1f} µs  tracebaton takes {best['tracebaton'] / micros:.2f}x")
