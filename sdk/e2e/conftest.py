"""The real server, and a process for each SDK. `.ci/suites/sdk` builds them and sets the paths."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.setdefault("TRACEBATON_BIN", str(ROOT / "target/debug/tracebaton"))
NODE_APP = Path(os.environ["SDK_NODE_APP"])
PEERS = {
    "python": [sys.executable, ROOT / "sdk/e2e/peer.py"],
    "typescript": ["node", NODE_APP / "peer.mjs"],
    "rust": [ROOT / "sdk/rust/target/debug/examples/peer"],
}


class Server:
    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.env = {**os.environ, "TRACEBATON_URL": url}

    def get(self, path):
        with urllib.request.urlopen(f"{self.url}/api/v1/{path}") as response:
            return response.read().decode()

    def workflow(self, name, until=lambda workflow: True):
        """The workflow, once the exporters have sent enough for `until` to hold."""
        for _ in range(600):
            try:
                if until(workflow := json.loads(self.get(f"workflows/{name}"))):
                    return workflow
            except urllib.error.HTTPError as error:
                assert error.code == 404
            time.sleep(0.1)
        pytest.fail(f"the records of {name} did not arrive")

    def settled(self, name, *flags):
        """The workflow as `check` judges its stored records, with nothing still awaited."""
        exported = subprocess.check_output([BINARY, "export", name], env=self.env)
        file = self.folder / f"{name}.jsonl"
        file.write_bytes(exported)
        checked = subprocess.run([BINARY, "check", "--json", *flags, file], capture_output=True)
        [workflow] = json.loads(checked.stdout)["workflows"]
        assert workflow["handoffs"] == self.workflow(name)["handoffs"]
        return workflow


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as server:
        yield server


@contextmanager
def serving(folder, env=None):
    addresses = ["--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"]
    log = folder / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [BINARY, "serve", "--data", folder / "data", *addresses], env=env, stdout=output, stderr=output
        )
    try:
        while not (found := re.search(r"API on (http://\S+)\s", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        yield Server(found[1], folder)
    finally:
        process.terminate()
        process.wait()


class Peer:
    def __init__(self, language, url, *flags, key=""):
        env = {**os.environ, "TRACEBATON_URL": url, "TRACEBATON_API_KEY": key}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([*PEERS[language], *flags], env=env, encoding="utf-8", **pipes)

    def ask(self, **request):
        self.process.stdin.write(json.dumps(request) + "\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def close(self, timeout=60):
        self.process.stdin.close()
        return self.process.wait(timeout)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


def hops(workflow):
    return [(h["sender"], h["receiver"], h["shape"], h["payload"]["transit"]) for h in workflow["handoffs"]]


def alarms(workflow):
    return sorted(
        (f["kind"], f.get("sender"), f.get("receiver")) for f in workflow["findings"] if f["severity"] != "info"
    )
