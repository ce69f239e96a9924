"""Workflows that are large in one way each, as OTLP requests."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Callable, Iterator, Mapping

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

Attributes = Mapping[str, str | int]
START_NS = 1_790_000_000 * 10**9
BATCH = 512


def digest(text: object) -> bytes:
    return hashlib.sha256(str(text).encode()).digest()


def messages(role: str, *texts: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": it}]} for it in texts])


def fact(number: int) -> str:
    return f"Account AC-{70_000 + number} pays ${1000 + 7 * number:,} a year. "


def fill(holder: Span | Span.Event | LogRecord, attributes: Attributes) -> None:
    for key, value in attributes.items():
        slot = holder.attributes.add(key=key).value
        if isinstance(value, str):
            slot.string_value = value
        else:
            slot.int_value = value


class Telemetry:
    """Records in the making. Time moves on with each, and a span lasts until `end` is called."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.logs: list[LogRecord] = []
        self._clock = itertools.count(START_NS, 1000)
        self.root = self.agent("lead", None)

    def span(self, name: str, parent: Span | None, attributes: Attributes) -> Span:
        span_id = digest(len(self.spans))
        span = Span(
            trace_id=parent.trace_id if parent else span_id[16:],
            span_id=span_id[:8],
            parent_span_id=parent.span_id if parent else b"",
            name=name,
            start_time_unix_nano=next(self._clock),
        )
        fill(span, attributes)
        self.spans.append(span)
        self.end(span)
        return span

    def end(self, *spans: Span) -> None:
        for span in spans:
            span.end_time_unix_nano = next(self._clock)

    def agent(self, name: str, parent: Span | None, extra: Attributes | None = None) -> Span:
        own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        return self.span(f"invoke_agent {name}", parent, {**own, **(extra or {})})

    def model(self, parent: Span, prompt: list[str], reply: str) -> Span:
        attributes: Attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "gpt-4o",
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.input.messages": messages("user", *prompt),
            "gen_ai.output.messages": messages("assistant", reply),
        }
        return self.span("chat gpt-4o", parent, attributes)

    def tool(self, parent: Span, name: str, arguments: object, result: object) -> Span:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.arguments": json.dumps(arguments),
            "gen_ai.tool.call.result": json.dumps(result),
        }
        return self.span(f"execute_tool {name}", parent, attributes)

    def worker(self, name: str, parent: Span | None, text: str) -> Span:
        """An agent that repeats what it is told."""
        run = self.agent(name, parent)
        self.model(run, [text], text)
        self.end(run)
        return run

    def handoff(self, receiver: str, task: str, sent: object, received: object) -> None:
        stated = {"handoff.sender": "lead", "handoff.receiver": receiver, "handoff.task_id": task}
        hashed = {"handoff.payload_sha256": digest(sent).hex()}
        span = self.span("agent.handoff", self.root, stated | hashed)
        receipt = {"handoff.received_payload_sha256": digest(received).hex()}
        self.end(self.agent(receiver, span, {"handoff.task_id": task} | receipt), span)

    def requests(self) -> Iterator[tuple[str, bytes]]:
        """In the order that an exporter would send them."""
        self.end(self.root)
        spans = sorted(self.spans, key=lambda span: span.end_time_unix_nano)
        for start in range(0, len(spans), BATCH):
            traces = ExportTraceServiceRequest()
            traces.resource_spans.add().scope_spans.add().spans.extend(spans[start : start + BATCH])
            yield "traces", traces.SerializeToString()
        for start in range(0, len(self.logs), BATCH):
            logs = ExportLogsServiceRequest()
            records = self.logs[start : start + BATCH]
            logs.resource_logs.add().scope_logs.add().log_records.extend(records)
            yield "logs", logs.SerializeToString()


def calls(t: Telemetry, n: int) -> None:
    for i in range(n // 2):
        t.tool(t.root, "look_up", {"account": f"AC-{70_000 + i}"}, fact(i))
        t.model(t.root, [fact(i)], fact(i))


def high_stakes(t: Telemetry, n: int) -> None:
    for i in range(n):
        t.model(t.root, [fact(i)], "Paying it.")
        t.tool(t.root, "transfer_funds", {"to": f"AC-{70_000 + i}", "amount": 5 + 3 * i}, "ok")


def nested_spans(t: Telemetry, n: int) -> None:
    chain = [t.root]
    for _ in range(n):
        chain.append(t.span("step", chain[-1], {}))
    t.end(*reversed(chain))


def chain_depth(t: Telemetry, n: int) -> None:
    chain = [t.root]
    for i in range(n):
        chain.append(t.worker(f"agent-{i}", chain[-1], fact(0)))
    t.end(*reversed(chain))


def fan_out(t: Telemetry, n: int) -> None:
    for i in range(n):
        t.worker("worker", t.root, fact(i))


def parallel_fan_out(t: Telemetry, n: int) -> None:
    t.end(*[t.worker("worker", t.root, fact(i)) for i in range(n)])


def missing_parents(t: Telemetry, n: int) -> None:
    """As a wide workflow is until its agents end."""
    t.root.parent_span_id = b"not sent"
    for i in range(n):
        t.model(Span(trace_id=t.root.trace_id, span_id=digest(-1 - i)[:8]), [fact(i)], fact(i))


def agents(t: Telemetry, n: int) -> None:
    for i in range(n):
        t.worker(f"agent-{i}", t.root, fact(i))


def turns(t: Telemetry, n: int) -> None:
    del t.root.attributes[:]
    t.root.name = "conversation"
    for i in range(n):
        name, following = f"agent-{i % 3}", f"agent-{(i + 1) % 3}"
        run = t.worker(name, t.root, fact(i))
        t.end(t.tool(run, f"transfer_to_{following}", {}, "ok"), run)


def mismatches(t: Telemetry, n: int) -> None:
    for i in range(n):
        t.handoff("worker", digest(i).hex()[:32], i, -1 - i)


def one_task(t: Telemetry, n: int) -> None:
    for i in range(n):
        t.handoff("worker", "t-1", i, i)


def one_value(t: Telemetry, n: int) -> None:
    t.tool(t.root, "look_up", {}, {"income": 96_000, "period": "annual"})
    for i in range(n):
        t.worker("worker", t.root, f"Case {i}: the income is 96,000{' a month' * (i % 2)}.")


def links_of_one_span(t: Telemetry, n: int) -> None:
    senders = [t.span("send", t.root, {}) for _ in range(n)]
    consumer = t.worker("consumer", None, fact(0))
    for sender in senders:
        consumer.links.add(trace_id=sender.trace_id, span_id=sender.span_id)


def linked_traces(t: Telemetry, n: int) -> None:
    sender = t.root
    for i in range(n):
        receiver = t.worker(f"agent-{i}", None, fact(i))
        receiver.links.add(trace_id=sender.trace_id, span_id=sender.span_id)
        sender = receiver


def keys_of_one_span(t: Telemetry, n: int) -> None:
    t.span("step", t.root, {f"app.field_{i}": i for i in range(n)})


def distinct_keys(t: Telemetry, n: int) -> None:
    for i in range(n // 10):
        t.span(f"step {i}", t.root, {f"app.field_{i}_{j}": j for j in range(10)})


def events(t: Telemetry, n: int) -> None:
    span = t.model(t.root, [], "")
    for i in range(n):
        fill(span.events.add(name="gen_ai.user.message"), {"content": fact(i)})


def logs(t: Telemetry, n: int) -> None:
    for i in range(n):
        ids = t.root
        t.logs.append(
            LogRecord(trace_id=ids.trace_id, span_id=ids.span_id, time_unix_nano=START_NS)
        )
        fill(t.logs[-1], {"row": i})


def one_span_id(t: Telemetry, n: int) -> None:
    first = t.span("step", t.root, {})
    for i in range(n):
        t.spans.append(Span.FromString(first.SerializeToString()))
        fill(t.spans[-1], {"attempt": i})


def message_size(t: Telemetry, n: int) -> None:
    text = "".join(map(fact, range(n)))
    t.tool(t.root, "look_up", {}, text)
    t.worker("worker", t.root, text)


def table_size(t: Telemetry, n: int) -> None:
    rows = [{"id": f"AC-{i}", "amount": 500 + i % 97, "period": "monthly"} for i in range(n)]
    t.tool(t.root, "look_up", {}, rows)
    t.worker("worker", t.root, json.dumps(rows))


def prompt_messages(t: Telemetry, n: int) -> None:
    parts = {"role": lambda _: "user", "content": fact}
    flat = {f"llm.input_messages.{i}.message.{k}": v(i) for i in range(n) for k, v in parts.items()}
    run = t.agent("worker", t.root)
    t.end(t.span("chat", run, {"openinference.span.kind": "LLM"} | flat), run)


def open_workflows(t: Telemetry, n: int) -> None:
    for i in range(n):
        t.agent("worker", Span(trace_id=digest(-1 - i)[:16], span_id=b"not sent"))


# What grows, how it is made, and the smaller of the two sizes at which it is measured.
SHAPES: dict[str, tuple[Callable[[Telemetry, int], None], int]] = {
    "Spans in a trace": (calls, 5000),
    "High-stakes actions": (high_stakes, 2000),
    "Depth of spans": (nested_spans, 10_000),
    "Depth of a chain of agents": (chain_depth, 2000),
    "Fan-out, in turn": (fan_out, 2000),
    "Fan-out, at once": (parallel_fan_out, 2000),
    "Spans whose parents have not come": (missing_parents, 2000),
    "Agents": (agents, 2000),
    "Turns in a conversation": (turns, 2000),
    "Findings": (mismatches, 2000),
    "Handoffs of one task": (one_task, 2000),
    "Mentions of one value": (one_value, 2000),
    "Links of one span": (links_of_one_span, 5000),
    "Linked traces": (linked_traces, 2000),
    "Attributes of one span": (keys_of_one_span, 20_000),
    "Distinct attribute keys": (distinct_keys, 50_000),
    "Events of one span": (events, 5000),
    "Logs of one span and instant": (logs, 5000),
    "Spans with one id": (one_span_id, 2000),
    "Amounts in a message": (message_size, 10_000),
    "Rows in a tool's result": (table_size, 5000),
    "Messages in a prompt": (prompt_messages, 5000),
    "Open workflows": (open_workflows, 5000),
}
