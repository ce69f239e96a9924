#!/usr/bin/env python3
"""What a million spans cost on one machine and in clusters, and how soon a cluster shows them.

Needs the engines: `tests/cluster/engines install DIR`, then `start DIR`, then `source DIR/env`.
Each node has every role, and the requests of a yardstick data set go to the nodes in turn.
"""

import json
import os
import re
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / it) for it in ("benches/yardstick", "tests/cluster")]

import alert_latency
import harness
import process
from dataset import Dataset
from nodes import HTTP, Node, eventually, new_storage, psql

OWN = "tracebaton, CPU-seconds"
ROWS = """SELECT sum((xpath('//n/text()', query_to_xml(
    format('SELECT count(*) AS n FROM %I', tablename), false, true, '')))[1]::text::bigint)
    FROM pg_tables WHERE schemaname = 'public'"""


@contextmanager
def started(binary: Path, count: int, storage: dict[str, str], config: str) -> Iterator[list[Node]]:
    with tempfile.TemporaryDirectory() as folder:
        config = f"keys = '../keys'\n{config}"
        nodes = [Node(binary, Path(folder, str(it)), storage, config) for it in range(count)]
        try:
            yield [node.start() for node in nodes]
        finally:
            for node in nodes:
                node.signal(signal.SIGKILL)


def counters(nodes: list[Node], storage: dict[str, str]) -> dict[str, float]:
    found = {OWN: sum(process.cpu_seconds(it.process.pid) for it in nodes if it.process)}
    if not storage:
        return found
    engines = Path(os.environ["ENGINES"])
    pids = {"NATS": "journal.pid", "MinIO": "objects.pid", "PostgreSQL": "catalog/postmaster.pid"}
    for name, file in pids.items():
        pid = int((engines / file).read_text().split()[0])
        found[f"{name}, CPU-seconds"] = process.cpu_seconds(pid)
    metrics = HTTP.open(f"{os.environ['AWS_ENDPOINT']}/minio/metrics/v3/api/requests").read()
    for name, kinds in {"writes": b"Put", "reads": b"Get|Head|List", "deletes": b"Delete"}.items():
        counts = re.findall(rb'api_requests_total\{name="(?:%s).*\} (\S+)' % kinds, metrics)
        found[f"Object {name}"] = sum(map(float, counts))
    objects = engines / "objects" / storage["objects"].removeprefix("s3://")
    size = psql(storage["catalog"], "SELECT pg_database_size(current_database())")
    return found | {
        "Bucket, MB": process.disk_bytes(objects) / 1e6,
        "Catalog, MB": int(size) / 1e6,
        "Catalog, rows": int(psql(storage["catalog"], ROWS)),
    }


def cost(binary: Path, data: Dataset, workers: int) -> dict[str, float]:
    """For each million spans, until all are sealed and merged. No workers is one machine."""
    storage, spans = new_storage() if workers else {}, data.manifest["span_count"]
    with started(binary, max(workers, 1), storage, "seal_after = '3s'") as nodes:

        def export(index: int) -> None:
            node, body = nodes[index % len(nodes)], data.body(index)
            eventually("it is taken", lambda: node.ask("/v1/traces", body)[0] == 200)

        time.sleep(1)
        before = counters(nodes, storage)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(export, range(data.request_count)))
        time.sleep(4)
        if nodes[0].settle()["spans"] != spans:
            raise SystemExit("spans were lost or stored twice")
        time.sleep(3)
        spent = {key: it - before.get(key, 0) for key, it in counters(nodes, storage).items()}
    return {key: it * 1e6 / spans for key, it in spent.items()}


def latency(binary: Path, data_set: Path, workers: int, rate: int) -> dict[str, float]:
    """To the webhook, as `alert_latency.py` has it, and until another node can read a span."""
    webhook = ThreadingHTTPServer(("127.0.0.1", 0), alert_latency.Webhook)
    threading.Thread(target=webhook.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{webhook.server_port}"
    config = f"[[alert]]\nwebhook = '{url}'\nsecret = 'whsec_{'A' * 32}'"
    with started(binary, workers, new_storage(), config) as nodes, ThreadPoolExecutor() as pool:

        def wait_to_read() -> float:
            trace = os.urandom(16).hex()
            spans = [{"traceId": trace, "spanId": "1" * 16, "name": "probe"}]
            nodes[0].ask("/v1/traces", {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
            sent = time.monotonic()
            eventually("it is read", lambda: nodes[-1].ask(f"/api/v1/traces/{trace}")[0] == 200)
            return time.monotonic() - sent

        alerts, reads = pool.submit(alert_latency.measure, nodes[0].url, data_set, rate), []
        while not alerts.done():
            reads.append(pool.submit(wait_to_read))
            time.sleep(1)
        return alerts.result() | {"slowest_read_ms": round(1000 * max(it.result() for it in reads))}


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--dir", type=Path, required=True, help="from `yardstick.py generate`")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--rate", type=int, help="time alerts and reads at so many spans a second")
    options = parser.parse_args()
    if options.rate:
        print(json.dumps(latency(options.binary, options.dir, max(options.workers), options.rate)))
        return
    data = Dataset(options.dir)
    alone, *clusters = (cost(options.binary, data, count) for count in [0, *options.workers])
    title = f"A million `{data.manifest['profile']}` spans"
    harness.heading(title, "One machine", *(f"Nodes: {count}" for count in options.workers))
    harness.row("Efficiency", "100%", *(f"{alone[OWN] / it[OWN]:.0%}" for it in clusters))
    for key in clusters[0]:
        figures = [it.get(key) for it in (alone, *clusters)]
        digits = 1 if "CPU" in key else 0
        harness.row(key, *("" if it is None else f"{it:,.{digits}f}" for it in figures))


if __name__ == "__main__":
    main()
