#!/usr/bin/env python3
"""Measures tracebaton and VictoriaTraces side by side on fresh data, and prints a table."""

from __future__ import annotations

import argparse
import random
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import measure
import process
from clients import JaegerReader
from dataset import Dataset, Json, generate

PORT = 14318
ORIGIN = f"http://127.0.0.1:{PORT}"
QUIET_S = 12.0  # longer than either server defers work
TIMEOUT_S = 1800.0
CONTENT_KEYS = (
    "input.messages", "output.messages", "system_instructions",
    "tool.call.arguments", "tool.call.result",
)  # fmt: skip


@dataclass(frozen=True)
class Contender:
    binary: Path
    flags: str  # with {data} for its folder
    otlp: str
    jaeger: str
    search: str  # with {word}

    def command(self, data: Path) -> str:
        return f"{shlex.quote(str(self.binary))} {self.flags.format(data=shlex.quote(str(data)))}"


def tracebaton(binary: Path) -> Contender:
    flags = f"serve --data {{data}} --listen 127.0.0.1:{PORT} --grpc-listen 127.0.0.1:0"
    return Contender(binary, flags, "/v1/traces", "/jaeger", "/api/v1/search?q={word}")


def victoria_traces(binary: Path) -> Contender:
    query = " OR ".join(f'"span_attr:gen_ai.{key}":{{word}}' for key in CONTENT_KEYS)
    search = "/select/logsql/query?query=" + quote(f"{query} | uniq by (trace_id)", safe="{}")
    flags = f"-httpListenAddr=127.0.0.1:{PORT} -storageDataPath={{data}}"
    return Contender(binary, flags, "/insert/opentelemetry/v1/traces", "/select/jaeger", search)


def run(contender: Contender, data: Dataset, samples: int) -> Json:
    """Start on an empty folder, load, read, then start again on what was stored."""
    reader = JaegerReader(ORIGIN + contender.jaeger)
    search = ORIGIN + contender.search if data.manifest["profile"] == "content" else None
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with process.Server(contender.command(folder), reader) as server:
            time.sleep(1)
            figures: Json = {"idle_mib": process.memory_mib([server.pid], "VmRSS")}
            url = ORIGIN + contender.otlp
            figures |= measure.load(url, reader, data, server.pid, 4, folder, QUIET_S, TIMEOUT_S)
            figures |= measure.read(reader, data, samples, search, server.pid)
        with process.Server(contender.command(folder), reader) as server:
            figures["start_s"] = round(server.start_s, 3)
    wrong = [name for name, it in figures.items() if isinstance(it, dict) and it.get("wrong")]
    if wrong or figures["rejected_spans"]:
        sys.exit(f"{contender.binary.name} rejected spans or answered wrongly: {wrong}")
    return figures


def field(name: str) -> Callable[[Json], float]:
    return lambda figures: float(figures[name])


def median_ms(name: str) -> Callable[[Json], float]:
    return lambda figures: float(figures[name]["p50_ms"])


BOTH = ("lean", "content")
# What is shown, for which data sets, how to read it, and whether more is better.
ROWS = (
    ("Spans per CPU-second", BOTH, field("spans_per_cpu_second"), True),
    ("Spans per second", BOTH, field("wall_spans_per_second"), True),
    ("Bytes on disk per span", BOTH, field("disk_bytes_per_span"), False),
    ("Peak memory, MiB", BOTH, field("peak_rss_mib"), False),
    ("Acknowledgement, p50 ms", BOTH, median_ms("ack"), False),
    ("Trace by id, p50 ms", BOTH, median_ms("trace_by_id"), False),
    ("Rare tag, p50 ms", BOTH, median_ms("rare_tag_search"), False),
    ("Common tag, p50 ms", BOTH, median_ms("common_tag_search"), False),
    ("Rare word, p50 ms", ("content",), median_ms("needle_search"), False),
    ("A 10,000-span trace, ms", ("one lean", "one content"), median_ms("trace_by_id"), False),
    ("Start with data stored, s", ("lean",), field("start_s"), False),
    ("Idle memory when empty, MiB", ("lean",), field("idle_mib"), False),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracebaton", type=Path, help="an optimised tracebaton binary")
    parser.add_argument("peer", type=Path, help="a victoria-traces binary")
    parser.add_argument("--lean", type=int, default=1_000_000, help="spans without content")
    parser.add_argument("--content", type=int, default=200_000, help="spans with content")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--keep", type=Path, help="a folder to keep data sets in, and reuse")
    args = parser.parse_args()

    contenders = tracebaton(args.tracebaton.resolve()), victoria_traces(args.peer.resolve())
    sets = {"lean": args.lean, "content": args.content, "one lean": 10_000, "one content": 10_000}
    results = {}
    for name, spans in sets.items():
        print(f"measuring {name}, seed {args.seed}", file=sys.stderr)
        one_trace, profile = name.startswith("one"), name.split()[-1]
        with tempfile.TemporaryDirectory() as scratch:
            folder = (args.keep or Path(scratch)) / name
            if not folder.exists():
                generate(folder, args.seed, spans, profile, one_trace, time.time_ns())
            data = Dataset(folder)
            results[name] = [run(it, data, 5 if one_trace else 200) for it in contenders]

    print("| | Data | tracebaton | VictoriaTraces | Times better |\n|---|---|--:|--:|--:|")
    for title, names, figure, more_is_better in ROWS:
        for name in names:
            ours, theirs = map(figure, results[name])
            ratio = ours / theirs if more_is_better else theirs / ours
            print(f"| {title} | {name.split()[-1]} | {ours:,g} | {theirs:,g} | {ratio:.1f} |")


if __name__ == "__main__":
    main()
