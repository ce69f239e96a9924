#!/usr/bin/env python3
"""Times each way in and out: transports, file formats and API routes, small and large.

The data is the captures in fixtures/, copied under new ids, and the yardstick's two profiles.
It needs `pip install grpcio opentelemetry-proto zstandard`, and GNU time.
"""

import asyncio
import base64
import functools
import gzip
import json
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import grpc
import harness
import zstandard
from copies import Template
from google.protobuf.json_format import MessageToDict
from harness import JSON, PROTOBUF, Exporter, Server
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

CAPTURES = harness.REPOSITORY / "fixtures/captures"
SMALL = CAPTURES / "langgraph-openinference-command-faulty"
CONNECTIONS = 1000


@dataclass(frozen=True, eq=False)
class Data:
    """Protobuf requests, and how many copies of them make a run that is long enough to time."""

    bodies: list[bytes]
    copies: int

    def spans(self) -> Iterator[tuple[Any, Any, Any]]:
        """Each with its resource and scope."""
        for body in self.bodies:
            for group in ExportTraceServiceRequest.FromString(body).resource_spans:
                for scoped in group.scope_spans:
                    yield from ((group.resource, scoped.scope, span) for span in scoped.spans)

    def copied(self, bodies: list[bytes] | None = None) -> list[bytes]:
        templates = list(map(Template, self.bodies if bodies is None else bodies))
        return [it.copy(number) for number in range(self.copies) for it in templates]


def captured(folder: Path) -> bytes:
    return b"".join(path.read_bytes() for path in sorted(folder.glob("traces-*.pb")))


def compact(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def plain(attributes: Any) -> dict[str, object]:
    def value(it: Any) -> object:
        kind = it.WhichOneof("value")
        if kind == "array_value":
            return list(map(value, it.array_value.values))
        return (
            plain(it.kvlist_value.values) if kind == "kvlist_value" else kind and getattr(it, kind)
        )

    return {it.key: value(it.value) for it in attributes}


@functools.cache
def as_json(data: Data) -> list[bytes]:
    def in_hex(match: re.Match[bytes]) -> bytes:
        return match[1] + base64.b64decode(match[2]).hex().encode()

    requests = map(ExportTraceServiceRequest.FromString, data.bodies)
    texts = (compact(MessageToDict(it, use_integers_for_enums=True)) for it in requests)
    ids = re.compile(rb'("(?:traceId|spanId|parentSpanId)":")([^"]*)')
    return data.copied([ids.sub(in_hex, text) + b"\n" for text in texts])


def as_logs(data: Data) -> list[bytes]:
    """A log record in place of each span."""
    requests = []
    for number, (resource, _, span) in enumerate(data.spans()):
        if number % 512 == 0:
            requests.append(ExportLogsServiceRequest())
            records = requests[-1].resource_logs.add(resource=resource).scope_logs.add().log_records
        ids = {"trace_id": span.trace_id, "span_id": span.span_id}
        log = records.add(time_unix_nano=span.end_time_unix_nano, attributes=span.attributes, **ids)
        log.body.string_value = span.name
    return data.copied([it.SerializeToString() for it in requests])


def one_by_one(data: Data) -> list[bytes]:
    bodies = []
    for resource, scope, span in data.spans():
        request = ExportTraceServiceRequest()
        request.resource_spans.add(resource=resource).scope_spans.add(scope=scope, spans=[span])
        bodies.append(request.SerializeToString())
    return data.copied(bodies)


def iso(nanoseconds: int) -> str:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC).isoformat()


def as_console(data: Data) -> list[bytes]:
    documents = [
        {
            "name": span.name,
            "context": {
                "trace_id": f"0x{span.trace_id.hex()}",
                "span_id": f"0x{span.span_id.hex()}",
            },
            "kind": "SpanKind.INTERNAL",
            "parent_id": f"0x{span.parent_span_id.hex()}" if span.parent_span_id else None,
            "start_time": iso(span.start_time_unix_nano),
            "end_time": iso(span.end_time_unix_nano),
            "attributes": plain(span.attributes),
            "resource": {"attributes": plain(resource.attributes)},
        }
        for resource, _, span in data.spans()
    ]
    return data.copied([json.dumps(it, indent=4).encode() + b"\n" for it in documents])


def as_log_lines(data: Data) -> list[bytes]:
    lines = [
        {"time": iso(span.end_time_unix_nano), "msg": span.name, "trace_id": span.trace_id.hex()}
        | plain(span.attributes)
        for _, _, span in data.spans()
    ]
    return data.copied([compact(line) + b"\n" for line in lines])


def as_jaeger(binary: Path, data: Data) -> list[bytes]:
    with Server(binary) as server:
        server.load(("traces", body) for body in data.bodies)
        traces = sorted({span.trace_id.hex() for _, _, span in data.spans()})
        return data.copied([server.ask(f"/jaeger/api/traces/{it}") + b"\n" for it in traces])


def per_record(binary: Path, send: Callable[[Server], object]) -> str:
    """What a fresh server spends on what `send` sends it, sealing included."""
    with Server(binary) as server:
        idle = server.cost().cpu_seconds
        send(server)
        totals = server.api("maintain", {})
        spent = server.cost().cpu_seconds - idle
        return f"{1e6 * spent / (totals['spans'] + totals['logs']):.0f}"


def transports(binary: Path, data: Data) -> Iterator[tuple[str, str]]:
    def over_http(bodies: list[bytes], headers: dict[str, str], signal: str = "traces") -> str:
        return per_record(binary, lambda it: [it.ask(f"/v1/{signal}", b, headers) for b in bodies])

    def over_grpc(server: Server, compression: grpc.Compression) -> None:
        address, options = f"127.0.0.1:{server.grpc_port}", [("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(address, options, compression) as channel:
            export: Any = channel.unary_unary(
                "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
            )
            for body in bodies:
                export(body)

    async def from_many(server: Server) -> None:
        exporter, waiting = Exporter(server), iter(one_by_one(data))

        async def sender() -> None:
            for body in waiting:
                while (status := await exporter.send(body)) != 200:
                    assert status == 503, status

        await asyncio.gather(*(sender() for _ in range(CONNECTIONS)))

    bodies = data.copied()
    yield "HTTP, protobuf", over_http(bodies, PROTOBUF)
    packed = [gzip.compress(body, 1) for body in bodies]
    yield "HTTP, protobuf, gzip", over_http(packed, PROTOBUF | {"content-encoding": "gzip"})
    packed = [zstandard.compress(body, 1) for body in bodies]
    yield "HTTP, protobuf, zstd", over_http(packed, PROTOBUF | {"content-encoding": "zstd"})
    yield "HTTP, JSON", over_http(as_json(data), JSON)
    yield "gRPC", per_record(binary, lambda it: over_grpc(it, grpc.Compression.NoCompression))
    yield "gRPC, gzip", per_record(binary, lambda it: over_grpc(it, grpc.Compression.Gzip))
    yield "Logs over HTTP", over_http(as_logs(data), PROTOBUF, "logs")
    title = f"One span a request, from {CONNECTIONS:,} connections"
    yield title, per_record(binary, lambda it: asyncio.run(from_many(it)))


def files(binary: Path, data: Data) -> Iterator[tuple[str, str]]:
    records, is_small = data.copies * sum(1 for _ in data.spans()), data.copies == 1
    formats: dict[str, Callable[[], bytes]] = {
        "Protobuf": lambda: b"".join(data.copied()),
        "OTLP/JSON Lines": lambda: b"".join(as_json(data)),
        "OTLP/JSON Lines, gzip": lambda: gzip.compress(b"".join(as_json(data)), 1),
        "Jaeger JSON": lambda: b"".join(as_jaeger(binary, data)),
        "Python's console output": lambda: b"".join(as_console(data)),
        "Log lines": lambda: b"".join(as_log_lines(data)),
    }
    for title, contents in formats.items():
        with tempfile.NamedTemporaryFile() as file, Server(binary) as server:
            Path(file.name).write_bytes(contents())
            figures = []
            for command in (["check"], ["import", "--url", server.url]):
                runs = [
                    harness.run(binary, *command, file.name) for _ in range(9 if is_small else 1)
                ]
                seconds = statistics.median(it.cpu_seconds for it in runs)
                figures.append(f"{1e3 * seconds if is_small else 1e6 * seconds / records:.0f}")
        yield title, " / ".join(figures)


def time_route(server: Server, path: str, body: object = None) -> str:
    encoded = None if body is None else compact(body)
    times: list[float] = []
    while len(times) < 3 or (len(times) < 21 and sum(times) < 0.5):
        started = time.perf_counter()
        server.ask(path, encoded)
        times.append(time.perf_counter() - started)
    return f"{1000 * statistics.median(times):,.1f}"


def workflow_routes(server: Server, data: Data) -> Iterator[tuple[str, str]]:
    spans = [span for _, _, span in data.spans()]
    call = next(it for it in reversed(spans) if "usage" in str(it) or "token_count" in str(it))
    trace = call.trace_id.hex()
    handoff = server.api(f"workflows/{trace}")["handoffs"][-1]["id"]
    ends = ["", "/steps", "/steps/{step}", "/steps/{step}/reasons", "/steps/{step}/case"]
    ends += ["/handoffs/{handoff}", "/suspects", "/trail?value=96000", "/comparison?with={id}"]
    ends += ["/instrumentation", "/notes", "/records", "/evidence"]
    paths = [f"/api/v1/workflows/{{id}}{end}" for end in ends]
    paths += ["/api/v1/traces/{id}", "/api/v1/traces/{id}/spans/{step}/content"]
    for path in [*paths, "/jaeger/api/traces/{id}"]:
        filled = path.format(id=trace, step=call.span_id.hex(), handoff=handoff)
        yield f"`{path.removeprefix('/api/v1')}`", time_route(server, filled)


def store_routes(server: Server) -> Iterator[tuple[str, str]]:
    service = json.loads(server.ask("/jaeger/api/services"))["data"][0]
    paths = ["workflows", "workflows?finding=meaning_changed", "workflows?q=annual", "findings"]
    paths += ["findings/groups", "agents", "sessions", "statistics", "search?q=annual", "stats"]
    for path in [*paths, "audit", "ledger/checkpoint"]:
        yield f"`/{path}`", time_route(server, f"/api/v1/{path}")
    for path in ["/jaeger/api/services", "/jaeger/api/traces?service={}&start=1", "/metrics", "/"]:
        yield f"`{path.split('?')[0]}`", time_route(server, path.format(service))
    posts = {
        "sql": {"query": "SELECT name, count(*) FROM spans GROUP BY 1"},
        "rules/learn": {},
        "rules/test": {"rules": ""},
        "erasures/preview": {"subject": "nobody@example.com"},
    }
    for path, body in posts.items():
        yield f"`POST /{path}`", time_route(server, f"/api/v1/{path}", body)


def table(title: str, columns: dict[str, Iterator[tuple[str, str]]]) -> None:
    harness.heading(title, *columns)
    for cells in zip(*map(list, columns.values()), strict=True):
        harness.row(cells[0][0], *(figure for _, figure in cells))
    print()


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("only", nargs="?", choices=["transports", "files", "routes"])
    options = parser.parse_args()
    binary, small = options.binary, Data([captured(SMALL)], 1)
    large = {
        "Captures": Data(list(filter(None, map(captured, sorted(CAPTURES.iterdir())))), 12),
        "`lean`": Data(harness.generated("lean", 5000)[1], 16),
        "`content`": Data(harness.generated("content", 4000)[1], 5),
    }
    if options.only in (None, "transports"):
        title = "Server's CPU µs a record"
        table(title, {name: transports(binary, data) for name, data in large.items()})
    if options.only in (None, "files"):
        sets = {"One capture, ms": small} | {f"{k}, µs a record": v for k, v in large.items()}
        table("CPU of `check` / `import`", {k: files(binary, data) for k, data in sets.items()})
    if options.only in (None, "routes"):
        long = Data(harness.generated("content", 10_000, one_trace=True)[1], 1)
        with Server(binary) as little, Server(binary) as full:
            little.load(("traces", body) for body in small.bodies)
            copied = [body for data in large.values() for body in data.copied()]
            spans = full.load(("traces", it) for it in small.bodies + long.bodies + copied)["spans"]
            workflows = {"One capture": small, "10,000 `content` spans": long}
            table("p50 ms", {name: workflow_routes(full, it) for name, it in workflows.items()})
            stores = {"One capture": little, f"{spans:,} spans": full}
            table("p50 ms", {name: store_routes(it) for name, it in stores.items()})


if __name__ == "__main__":
    main()
