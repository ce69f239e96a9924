#!/usr/bin/env python3
"""Times the erasure of one person from a large store, and what it does to ingest meanwhile.

Starts the binary in a scratch folder and sends it a yardstick data set many times over, each time
under new ids. The people stay the same, so each one's workflows are spread through the whole store.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SPANS_PER_REQUEST = 512
# Just before a span's trace id, and before the random part of each other id.
ID_START = re.compile(
    rb"\x0a\x10(?=.{16}\x12\x08)|(?:task|conv|call|resp)_(?=[0-9a-f]{16})", re.DOTALL
)


def exports(folder: Path) -> Iterator[bytearray]:
    """The data set's requests without end. The first bytes of each id count the rounds."""
    bodies = [bytearray(path.read_bytes()) for path in sorted(folder.glob("*.pb"))]
    places = [[match.end() for match in ID_START.finditer(body)] for body in bodies]
    for number in itertools.count():
        mark = b"%03x" % number
        for body, starts in zip(bodies, places, strict=True):
            for start in starts:
                body[start : start + 3] = mark
            yield body


def export(url: str, body: bytearray) -> int:
    """Sends one request, and returns how often it was refused first."""
    headers = {"content-type": "application/x-protobuf"}
    for refusals in itertools.count():
        try:
            urllib.request.urlopen(urllib.request.Request(f"{url}/v1/traces", body, headers)).read()
            break
        except urllib.error.HTTPError as error:
            if error.code != 503:
                raise
    return refusals


def api(url: str, path: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    headers = {"content-type": "application/json"}
    return json.load(
        urllib.request.urlopen(urllib.request.Request(f"{url}/api/v1/{path}", data, headers))
    )


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def erase(
    url: str, pid: int, subject: str, traffic: Iterator[bytearray], rate: int
) -> dict[str, object]:
    """Erases a subject while `rate` spans a second arrive."""
    done, waits, refusals = threading.Event(), [], []

    def send() -> None:
        while rate and not done.is_set():
            body, started = next(traffic), time.monotonic()
            refusals.append(export(url, body))
            waits.append(time.monotonic() - started)
            time.sleep(max(0, SPANS_PER_REQUEST / rate - waits[-1]))

    sender = threading.Thread(target=send)
    sender.start()
    started, cpu = time.monotonic(), cpu_seconds(pid)
    erasure = api(url, "erasures", {"subject": subject})
    hidden = time.monotonic() - started
    while erasure["state"] != "done":
        time.sleep(0.05)
        erasure = api(url, f"erasures/{erasure['id']}")
    seconds, cpu = time.monotonic() - started, cpu_seconds(pid) - cpu
    done.set()
    sender.join()
    return {
        "spans_per_second": rate,
        "removed": erasure["receipt"]["removed"],
        "hidden_after_seconds": round(hidden, 2),
        "done_after_seconds": round(seconds, 2),
        "cpu_seconds": round(cpu, 2),
        "slowest_export_seconds": round(max(waits, default=0), 2),
        "exports_refused": sum(refusals),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/tracebaton")
    parser.add_argument("--dir", type=Path, required=True, help="from yardstick.py generate")
    parser.add_argument("--spans", type=int, default=10_000_000)
    parser.add_argument("--rate", type=int, default=10_000, help="spans a second during an erasure")
    parser.add_argument("--data", help="a data folder to keep, and to top up if it exists")
    options = parser.parse_args()

    everything = b"".join(path.read_bytes() for path in options.dir.glob("*.pb"))
    people = Counter(re.findall(rb"enduser\.id\x12.\x0a.(user:\d{4})", everything, re.DOTALL))
    subjects = [person.decode() for person, workflows in people.items() if workflows == 1]
    with tempfile.TemporaryDirectory() as scratch:
        addresses = ["--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"]
        command = [
            options.binary,
            "serve",
            "--data",
            options.data or scratch,
            *addresses,
        ]
        server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        try:
            assert server.stderr
            url = next(line for line in server.stderr if "OTLP/HTTP" in line).split()[-1]
            traffic, stored = exports(options.dir), api(url, "stats")["spans"]
            for sent in range(0, options.spans, SPANS_PER_REQUEST):
                body = next(traffic)
                if sent >= stored:
                    export(url, body)
            print(json.dumps(api(url, "maintain", {})), flush=True)
            subjects = subjects[2 * len(api(url, "erasures")["erasures"]) :]
            for subject, rate in zip(subjects, (0, options.rate), strict=False):
                print(
                    json.dumps(erase(url, server.pid, subject, traffic, rate)),
                    flush=True,
                )
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
