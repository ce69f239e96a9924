#!/usr/bin/env python3
"""Offers a server twice what it can sustain, for a long time, while others use it.

Requests go out on schedule whatever the server does, and one that is refused takes a later place in
the schedule. Meanwhile a client queries the flooded project, and a quiet project sends a request
every quarter of a second. Ends with status 1 if an answer is neither 200 nor 503, or if the spans
stored are not exactly those acknowledged.
"""

import asyncio
import itertools
import random
import shutil
import sys
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any

import copies
import harness
from harness import Exporter, Server

MOST_UNDER_WAY = 2000
DISK_TO_LEAVE = 5 << 30
ROWS = 15
SAMPLED_TRACES = 500


@dataclass
class Interval:
    """What has happened since the last row."""

    spans_by_status: Counter[int] = field(default_factory=Counter)
    memory_mib: list[float] = field(default_factory=list)
    query_seconds: list[float] = field(default_factory=list)
    quiet_seconds: list[float] = field(default_factory=list)


def spread(seconds: list[float]) -> str:
    if not (ordered := sorted(seconds)):
        return "none ended"
    return f"{1000 * ordered[len(ordered) // 2]:,.0f} / {1000 * ordered[-1]:,.0f}"


class Flood:
    """Copy after copy of a data set."""

    def __init__(self, server: Server, manifest: Any, templates: list[copies.Template]) -> None:
        self.server, self.manifest, self.templates = server, manifest, templates
        self.exporter, self.interval = Exporter(server), Interval()
        self.traces = list(manifest["traces"])
        self.fresh = (divmod(number, len(templates)) for number in itertools.count())
        self.refused: deque[tuple[int, int]] = deque()
        self.requests_by_copy: Counter[int] = Counter()
        self.acknowledged = 0
        self.faults: Counter[str] = Counter()
        self.quiet_statuses: Counter[int] = Counter()

    async def send(self) -> None:
        copy, index = self.refused.popleft() if self.refused else next(self.fresh)
        status = await self.exporter.send(self.templates[index].copy(copy))
        spans = self.manifest["requests"][index]["spans"]
        self.interval.spans_by_status[status] += spans
        if status == 200:
            self.acknowledged += spans
            self.requests_by_copy[copy] += 1
        elif status == 503:
            self.refused.append((copy, index))
        else:
            self.faults[f"an export got {status}"] += 1

    async def sustainable_rate(self, seconds: float) -> float:
        """Spans a second from senders that wait for each answer, sealing included."""
        started = time.monotonic()

        async def sender() -> None:
            while time.monotonic() < started + seconds:
                await self.send()

        await asyncio.gather(*(sender() for _ in range(4)))
        self.server.api("maintain", {})
        return self.acknowledged / (time.monotonic() - started)

    async def offer(self, rate: float, end: float) -> None:
        gap = self.manifest["span_count"] / len(self.templates) / rate
        room, due = asyncio.Semaphore(MOST_UNDER_WAY), time.monotonic()
        async with asyncio.TaskGroup() as sending:
            while time.monotonic() < end:
                await room.acquire()
                sending.create_task(self.send()).add_done_callback(lambda _: room.release())
                due += gap
                await asyncio.sleep(due - time.monotonic())
                if shutil.disk_usage(self.server.folder).free < DISK_TO_LEAVE:
                    self.faults["it stopped early, to leave room on the disk"] += 1
                    return

    def some_trace(self) -> tuple[str, int] | None:
        """The id and size of a trace that has been acknowledged in full."""
        whole = [it for it, count in self.requests_by_copy.items() if count == len(self.templates)]
        if not whole:
            return None
        original = random.choice(self.traces)
        spans = self.manifest["traces"][original]["spans"]
        return copies.trace_id(original, random.choice(whole)), spans

    async def query(self) -> None:
        word = self.manifest["needles"][0]["word"]
        paths = ["traces/{}", "workflows/{}", "workflows", "workflows/{}/suspects", "findings"]
        for path in itertools.cycle([*paths, f"search?q={word}&limit=5", "stats"]):
            await asyncio.sleep(0.25)
            if trace := self.some_trace():
                started, url = time.monotonic(), f"/api/v1/{path.format(trace[0])}"
                status, _ = await asyncio.to_thread(self.server.request, url)
                self.interval.query_seconds.append(time.monotonic() - started)
                if status != 200:
                    self.faults[f"{path} got {status}"] += 1

    async def send_quietly(self, template: copies.Template) -> None:
        exporter = Exporter(self.server)
        for copy in itertools.count():
            await asyncio.sleep(0.25)
            started = time.monotonic()
            self.quiet_statuses[await exporter.send(template.copy(copy), "quiet")] += 1
            self.interval.quiet_seconds.append(time.monotonic() - started)

    async def report(self, every: float) -> None:
        harness.heading(
            "Minute",
            "Spans offered a second",
            "Acknowledged",
            "Refused with 503",
            "Memory, mean / most MiB",
            "Disk, MiB",
            "Query, p50 / most ms",
            "Quiet project, p50 / most ms",
        )
        started = time.monotonic()
        for number in itertools.count(1):
            while time.monotonic() < started + number * every:
                self.interval.memory_mib.append(self.server.memory_mib())
                await asyncio.sleep(0.2)
            past, self.interval = self.interval, Interval()
            spans, memory = past.spans_by_status, past.memory_mib or [self.server.memory_mib()]
            harness.row(
                f"{number * every / 60:.3g}",
                *(f"{count / every:,.0f}" for count in (spans.total(), spans[200], spans[503])),
                f"{sum(memory) / len(memory):.0f} / {max(memory):.0f}",
                f"{await asyncio.to_thread(self.server.disk_mib):,.0f}",
                spread(past.query_seconds),
                spread(past.quiet_seconds),
            )

    def count(self) -> None:
        stored = self.server.api("maintain", {})["spans"]
        print(f"\n{self.acknowledged:,} spans were acknowledged, and {stored:,} are stored.")
        if stored != self.acknowledged:
            self.faults["the counts differ"] += 1
        samples = list(filter(None, (self.some_trace() for _ in range(SAMPLED_TRACES))))
        for trace, spans in samples:
            if self.server.request(f"/api/v1/traces/{trace}")[1].count(b'"spanId"') != spans:
                self.faults["a trace did not read back whole"] += 1
        print(f"{len(samples)} traces were read back and counted.")


async def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--profile", choices=["lean", "content"], default="lean")
    parser.add_argument("--rate", type=float, help="spans a second to offer; measured if not given")
    options = parser.parse_args()
    manifest, bodies = harness.generated(options.profile, 20_000)
    templates, rate = list(map(copies.Template, bodies)), options.rate
    if not rate:
        with Server(options.binary) as server:
            rate = 2 * await Flood(server, manifest, templates).sustainable_rate(20)
    print(f"Offering {rate:,.0f} `{options.profile}` spans a second.\n")

    quiet, seconds = copies.Template(harness.generated("lean", 20)[1][0]), 60 * options.minutes
    with Server(options.binary) as server:
        flood = Flood(server, manifest, templates)
        async with asyncio.TaskGroup() as group:
            others = flood.query(), flood.send_quietly(quiet), flood.report(seconds / ROWS)
            tasks = list(map(group.create_task, others))
            await flood.offer(rate, time.monotonic() + seconds + 1)
            for task in tasks:
                task.cancel()
        flood.count()
        print(f"Peak memory was {server.cost().peak_mib:.0f} MiB.")
        print(f"The quiet project's answers, by status: {dict(flood.quiet_statuses)}")
    sys.exit(f"Faults: {dict(flood.faults)}" if flood.faults else 0)


if __name__ == "__main__":
    asyncio.run(main())
