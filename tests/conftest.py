"""Starts the binary for the suites that need a configured server."""

import json
import os
import subprocess
from pathlib import Path
from threading import Thread

import pytest

BINARY = Path(__file__).parents[1] / "target/debug/tracebaton"


class Server:
    def __init__(self, folder, config, **environment):
        (folder / "config.toml").write_text(config)
        self.folder, self.process, self.log = folder, None, []
        self.env = {"PATH": os.environ["PATH"], **environment}
        self.restart()

    def restart(self):
        self.kill()
        addresses = ["--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"]
        command = [BINARY, "serve", "--data", "data", "--config", "config.toml"]
        self.process = subprocess.Popen(
            command + addresses,
            cwd=self.folder,
            env=self.env,
            stderr=subprocess.PIPE,
            text=True,
        )
        for line in self.process.stderr:
            self.log.append(line)
            if "OTLP/gRPC" in line:
                self.grpc_url = line.split()[-1]
            if "OTLP/HTTP" in line:
                self.url = self.env["TRACEBATON_URL"] = line.split()[-1]
                Thread(target=self.log.extend, args=[self.process.stderr], daemon=True).start()
                return
        raise RuntimeError("".join(self.log))

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def run(self, *arguments):
        """The JSON that a command prints."""
        command = [BINARY, *arguments, "--json"]
        return json.loads(subprocess.check_output(command, cwd=self.folder, env=self.env))


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    servers = []

    def start(config="", **environment):
        servers.append(Server(tmp_path_factory.mktemp("server"), config, **environment))
        return servers[-1]

    yield start
    for server in servers:
        server.process.terminate()
        server.process.wait()
