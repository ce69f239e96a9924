"""Runs one loan application through four processes and a Redis queue. Usage: run.py [--repaired]"""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).resolve().parent
RECOMMENDER = HERE.parents[1] / "sdk/rust/target/debug/recommender"


def serve(stack: ExitStack, *command: str | Path, ready: str) -> str:
    """Starts a server, to be stopped with `stack`, and returns its first line that holds `ready`."""
    server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(server.terminate)
    for line in server.stdout or ():
        if ready in line:
            return line.strip()
    sys.exit(f"{command[0]} stopped before it was ready")


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    env = os.environ
    env["REDIS_URL"] = f"redis://127.0.0.1:{port}"
    env.setdefault("TRACEBATON_URL", "http://127.0.0.1:4318")
    env["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"  # A span for each of its internal methods.
    with ExitStack() as stack:
        serve(stack, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", ready="Ready to accept")
        env["COMPLIANCE_URL"] = serve(stack, "node", HERE / "dist/compliance.js", ready="http")
        env["EXTRACTION_URL"] = serve(stack, sys.executable, HERE / "extraction.py", *sys.argv[1:], ready="http")
        workflow = subprocess.check_output([sys.executable, HERE / "intake.py"], text=True).strip()
        subprocess.run([RECOMMENDER], check=True, timeout=60)
    print(f"tracebaton show {workflow}")


main()
