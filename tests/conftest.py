"""Starts the binary for the suites that need a configured server."""

import json
import os
import subprocess
from pathlib import Path

import pytest

BINARY = Path(__file__).parents[1] / "target/debug/tracebaton"


class Server:
    def __init__(self, folder, config):
        (folder / "config.toml").write_text(config)
        self.folder = folder
        self.env = {"PATH": os.environ["PATH"]}
        addresses = ["--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"]
        command = [BINARY, "serve", "--data", "data", "--config", "config.toml"]
        self.process = subprocess.Popen(
            command + addresses,
            cwd=folder,
            env=self.env,
            stderr=subprocess.PIPE,
            text=True,
        )
        log = []
        for line in self.process.stderr:
            log.append(line)
            if "OTLP/gRPC" in line:
                self.grpc_url = line.split()[-1]
            if "OTLP/HTTP" in line:
                self.url = self.env["TRACEBATON_URL"] = line.split()[-1]
                return
        raise RuntimeError("".join(log))

    def run(self, *arguments):
        """The JSON that a command prints."""
        command = [BINARY, *arguments, "--json"]
        return json.loads(subprocess.check_output(command, cwd=self.folder, env=self.env))


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    servers = []

    def start(config=""):
        servers.append(Server(tmp_path_factory.mktemp("server"), config))
        return servers[-1]

    yield start
    for server in servers:
        server.process.terminate()
        server.process.communicate()
