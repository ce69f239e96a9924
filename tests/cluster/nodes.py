"""Nodes of the real binary, on the engines that the `engines` script has started."""

import json
import os
import secrets
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(what: str, outcome: Callable[[], T], seconds: float = 120) -> T:
    """The first outcome that is true. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := outcome()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.1)
    return result


def engines(action: str, *names: str) -> None:
    script = Path(__file__).with_name("engines")
    subprocess.run([script, action, os.environ["ENGINES"], *names], check=True)


def psql(database: str, statement: str) -> str:
    return subprocess.check_output(["psql", "-qXAtc", statement, database], text=True).strip()


def new_storage() -> dict[str, str]:
    """An empty database and an empty prefix."""
    name, server = f"test_{secrets.token_hex(8)}", os.environ["TEST_CATALOG"]
    psql(f"{server}/postgres", f"CREATE DATABASE {name}")
    return {
        "journal": os.environ["TEST_JOURNAL"],
        "objects": f"{os.environ['TEST_OBJECTS']}/{name}",
        "catalog": f"{server}/{name}",
    }


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


class Node:
    """One server, which keeps its address when it is started again."""

    def __init__(self, binary: Path, folder: Path, storage: dict[str, str], config: str = ""):
        folder.mkdir(parents=True)
        address = free_address()
        urls = "".join(f"{key} = '{url}'\n" for key, url in storage.items())
        (folder / "config.toml").write_text(
            f"listen = '{address}'\ngrpc_listen = '127.0.0.1:0'\ndata = 'data'\n"
            f"{config}\n[storage]\n{urls}"
        )
        self.binary, self.folder, self.url = binary.resolve(), folder, f"http://{address}"
        self.process: subprocess.Popen[bytes] | None = None
        # Without keys, an S3 client would go looking for a cloud's metadata service.
        wanted = ["PATH", "AWS_ENDPOINT", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
        self.env = {name: os.environ[name] for name in wanted} | {"TRACEBATON_URL": self.url}

    def start(self) -> "Node":
        with (self.folder / "log").open("a") as log:
            command = [str(self.binary), "serve", "--config", "config.toml"]
            process = subprocess.Popen(command, cwd=self.folder, env=self.env, stderr=log)
        self.process = process
        eventually("it starts", lambda: process.poll() is not None or self.ask("/readyz")[0] == 200)
        if process.poll() is not None:
            raise RuntimeError(self.log())
        return self

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def signal(self, number: signal.Signals) -> None:
        if self.process:
            self.process.send_signal(number)
            if number in (signal.SIGKILL, signal.SIGTERM):
                self.process.wait()

    def ask(
        self, path: str, body: Any = None, timeout: float = 60, key: str = ""
    ) -> tuple[int, Any]:
        """The status, or zero for no answer, and the body. Bytes are sent as protobuf."""
        kind = "x-protobuf" if isinstance(body, bytes) else "json"
        data = json.dumps(body).encode() if kind == "json" and body is not None else body
        request = urllib.request.Request(self.url + path, data)
        request.add_header("content-type", f"application/{kind}")
        if key:
            request.add_header("authorization", f"Bearer {key}")
        try:
            response = HTTP.open(request, timeout=timeout)
        except urllib.error.HTTPError as refusal:
            response = refusal
        except OSError:
            return 0, None
        answer = response.read()
        is_json = "json" in response.headers.get("content-type", "")
        return response.status, json.loads(answer) if is_json else answer

    def api(self, path: str, body: Any = None) -> Any:
        status, answer = self.ask(f"/api/v1/{path}", body)
        if status != 200:
            raise RuntimeError(f"{path}: {status} {answer}")
        return answer

    def run(self, *arguments: str) -> Any:
        """The JSON that a command prints."""
        command = [str(self.binary), *arguments, "--json"]
        return json.loads(subprocess.check_output(command, cwd=self.folder, env=self.env))

    def settle(self) -> Any:
        """The totals, once nothing is pending."""

        def totals() -> Any:
            status, stats = self.ask("/api/v1/stats")
            return status == 200 and stats["pending"] == 0 and stats

        return eventually("nothing is pending", totals)
