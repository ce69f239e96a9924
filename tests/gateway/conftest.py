"""Real servers on loopback, and a gateway in front of them."""

import asyncio
import json
import socket
import threading
import time
from datetime import UTC, datetime
from urllib.request import Request, urlopen

import pytest
import uvicorn

POLICIES = """
@id("everything") permit (principal, action, resource);
@id("no-intern") forbid (principal == Agent::"intern", action, resource);
@id("payments") @approval permit (principal, action, resource == Tool::"pay");
"""
UPSTREAM_KEY = "the-upstream-key"


class Upstream:
    """Serves the app that `build` makes from its URL, to whoever has the upstream's key."""

    def __init__(self, build):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.requests = []
        self._app = build(self.url)
        config = uvicorn.Config(
            self, log_level="error", interface="asgi3", timeout_graceful_shutdown=1
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            headers = {name.decode(): value.decode() for name, value in scope["headers"]}
            keys = {headers.get(it) for it in ("authorization", "x-api-key")} - {None}
            assert keys in ({UPSTREAM_KEY}, {f"Bearer {UPSTREAM_KEY}"})
            self.requests.append({"method": scope["method"], "path": scope["path"], **headers})
        await self._app(scope, receive, send)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()


class Gateway:
    def __init__(self, server, upstreams):
        self.server, self.upstreams = server, upstreams
        self.keys = {
            it: self._key("agent", "--agent", it) for it in ("planner", "reviewer", "intern")
        }
        server.env["TRACEBATON_API_KEY"] = self._key("admin")

    def _key(self, role, *more):
        return self.server.run("keys", "create", "--data", "data", "--role", role, *more)["key"]

    def url(self, route):
        return f"{self.server.url}/gateway/{route}"

    def headers(self, agent="planner"):
        return {"Authorization": f"Bearer {self.keys[agent]}"}

    def get(self, path):
        key = self.server.env["TRACEBATON_API_KEY"]
        request = Request(f"{self.server.url}/api/v1/{path}", headers={"x-api-key": key})
        with urlopen(request) as response:
            return json.load(response)

    def workflow(self, is_ready=lambda workflow: True, name=None):
        """The test's newest workflow or the one of this name, once its spans have been stored."""
        deadline = time.monotonic() + 60
        while True:
            listed = self.get(f"workflows?limit=1&since={Gateway.since}")["workflows"]
            for id in [name] if name else [it["id"] for it in listed]:
                steps = self.get(f"workflows/{id}/steps")["steps"]
                waiting = [it for it in steps if it["kind"] == "decision" and not it["parent"]]
                waiting += [it for it in steps if it["outcome"] == "unfinished"]
                workflow = self.get(f"workflows/{id}")
                if not waiting and is_ready(workflow):
                    return workflow
            assert time.monotonic() < deadline, listed
            time.sleep(0.05)

    @staticmethod
    async def until(event):
        """Waits for a `threading.Event` of an upstream's."""
        assert await asyncio.to_thread(event.wait, 60)
        event.clear()


@pytest.fixture(scope="module")
def gateway_to(serve, tmp_path_factory):
    """Takes each route's name, with its kind and the function that builds its app."""
    running = []

    def start(**routes):
        policies = tmp_path_factory.mktemp("policies")
        (policies / "all.cedar").write_text(POLICIES)
        config = f"control.policies = '{policies}'\n"
        upstreams = {name: Upstream(build) for name, (_, build) in routes.items()}
        running.extend(upstreams.values())
        for name, (kind, _) in routes.items():
            url = upstreams[name].url + ("/mcp" if kind == "mcp" else "")
            config += f"[[control.route]]\nname = '{name}'\nkind = '{kind}'\n"
            config += f"upstream = '{url}'\napi_key = '{UPSTREAM_KEY}'\n"
        return Gateway(serve(config), upstreams)

    yield start
    for upstream in running:
        upstream.stop()


@pytest.fixture(autouse=True)
def note_the_time():
    Gateway.since = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
