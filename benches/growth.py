#!/usr/bin/env python3
"""Makes workflows ten times larger, in one way at a time, and shows how the cost grows.

Each goes through `check`, and through a server that ingests, seals and explains it. CPU time is
measured, so a busy machine matters little. Ends with status 1 if a cost grew over twentyfold.
"""

import sys
import tempfile
from pathlib import Path

import harness
from harness import Cost
from shapes import SHAPES, Telemetry

READS = ["", "/steps", "/suspects", "/instrumentation", "/records", "/evidence"]
TOO_STEEP = 20


def costs(binary: Path, telemetry: Telemetry) -> list[Cost]:
    requests = list(telemetry.requests())
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(b"".join(body for _, body in requests))
        checking = harness.run(binary, "check", file.name)
    with harness.Server(binary) as server:
        server.load(requests)
        for read in READS:
            server.ask(f"/api/v1/workflows/{telemetry.root.trace_id.hex()}{read}")
        return [checking, server.cost()]


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("only", nargs="?", default="", help="part of a row's title")
    options = parser.parse_args()
    titles = [f"{way}, {unit}" for way in ("`check`", "Server") for unit in ("CPU s", "MiB")]
    harness.heading("What grows", "Sizes", *titles)
    steepest = 0.0
    for title, (make, size) in SHAPES.items():
        if options.only.lower() not in title.lower():
            continue
        measured, cells = [], []
        for count in (size, 10 * size):
            make(telemetry := Telemetry(), count)
            measured.append(costs(options.binary, telemetry))
        for small, large in zip(*measured, strict=True):
            cells.append(f"{small.cpu_seconds:.2f} → {large.cpu_seconds:.2f}")
            cells.append(f"{small.peak_mib:.0f} → {large.peak_mib:.0f}")
            growth = large.cpu_seconds / small.cpu_seconds, large.peak_mib / small.peak_mib
            steepest = max(steepest, *growth)
        harness.row(title, f"{size:,} → {10 * size:,}", *cells)
    sys.exit(steepest > TOO_STEEP)


if __name__ == "__main__":
    main()
