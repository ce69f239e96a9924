"""The share of ingest's CPU time that goes to authentication and the ledger.

    python benches/ledger_cost.py target/release/tracebaton DATA_SET

DATA_SET is a folder that `yardstick.py generate` wrote. The ledger cannot be switched off, so the
server's stacks are sampled with `perf` while it takes the data set with a key and seals it.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path

SAMPLES_PER_SECOND = 499
PARTS = {
    "ledger": r"tracebaton_ledger|tracebaton_store::(catalog::)?ledger|blake3",
    "authentication": r"access::(identity|requirement)|Caller::(new|require)|api_keys",
}


def post(connection: HTTPConnection, key: str, path: str, body: bytes) -> bytes:
    headers = {"Authorization": f"Bearer {key}"}
    headers["Content-Type"] = "application/x-protobuf"
    while True:
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        answer = response.read()
        if response.status == 200:
            return answer
        if response.status != 503:
            sys.exit(f"{path} answered {response.status}: {answer!r}")
        time.sleep(0.1)


def profile(binary: str, bodies: list[Path], scratch: Path) -> int:
    """Leaves `perf.data` in `scratch`, and returns the number of spans stored."""
    data = ["--data", str(scratch / "data")]
    create = [binary, "keys", "create", "--role", "admin", "--json", *data]
    key = json.loads(subprocess.check_output(create))["key"]
    addresses = ["--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"]
    serve = [binary, "serve", *data, *addresses]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        ready = next(line for line in server.stderr if "OTLP/HTTP" in line)
        connection = HTTPConnection(ready.split("//")[-1].strip())
        record = f"perf record -q -e cpu-clock -F {SAMPLES_PER_SECOND} --call-graph dwarf,4096"
        target = ["-o", "perf.data", "-p", str(server.pid)]
        perf = subprocess.Popen([*record.split(), *target], cwd=scratch)
        time.sleep(2)
        try:
            for body in bodies:
                post(connection, key, "/v1/traces", body.read_bytes())
            totals = json.loads(post(connection, key, "/api/v1/maintain", b""))
        finally:
            server.terminate()
            perf.wait()
    return int(totals["spans"])


def main(binary: str, data_set: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        spans = profile(binary, sorted(Path(data_set).glob("*.pb")), Path(scratch))
        script = ["perf", "script", "-i", "perf.data", "--no-inline", "-F", "tid,ip,sym"]
        stacks = subprocess.check_output(script, cwd=scratch, text=True).split("\n\n")
    samples = Counter(
        next((part for part, names in PARTS.items() if re.search(names, stack)), "rest")
        for stack in stacks
    )
    for part in [*PARTS, "rest"]:
        micros = samples[part] / SAMPLES_PER_SECOND / spans * 1e6
        print(f"{part}: {micros:.2f} µs a span, {samples[part] / len(stacks):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
