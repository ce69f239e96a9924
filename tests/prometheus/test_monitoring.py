"""The real binary beside a real Prometheus, Alertmanager and Standard Webhooks verifier."""

import json
import queue
import re
import secrets
import subprocess
import threading
import time
import urllib.request
from base64 import b64encode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from standardwebhooks.webhooks import Webhook

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy/prometheus/alerts.yml"
SECRET = "whsec_" + b64encode(secrets.token_bytes(32)).decode()
AWKWARD_NAME = 'b "quoted"\\\nnext line é'


def call(url, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json"})
    with urllib.request.urlopen(request, timeout=30) as response:
        return response.read().decode()


def eventually(outcome):
    for _ in range(600):
        if result := outcome():
            return result
        time.sleep(0.2)
    pytest.fail("gave up waiting")


def start(stack, folder, announcement, *command):
    """Runs a server on a free port, and returns its URL from the line that announces it."""
    log = folder / f"{Path(command[0]).name}.log"
    process = subprocess.Popen(command, cwd=folder, stderr=stack.enter_context(log.open("w")))
    stack.callback(process.wait)
    stack.callback(process.kill)
    pattern = announcement + r".*(127\.0\.0\.1:[1-9]\d*)"
    eventually(lambda: process.poll() is not None or re.search(pattern, log.read_text()))
    assert process.poll() is None, log.read_text()
    return "http://" + re.search(pattern, log.read_text())[1]


def overreach(receiver):
    """An OTLP request in which the receiver acts beyond the scope it was given."""
    trace, now = secrets.token_hex(16), time.time_ns()

    def span(number, name, attributes):
        return {
            "traceId": trace,
            "spanId": f"{number:016x}",
            "parentSpanId": f"{number - 1:016x}" if number > 1 else "",
            "name": name,
            "startTimeUnixNano": now + number * 10**6,
            "endTimeUnixNano": now + 10**8,
            "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
        }

    def agent(name):
        return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}

    grant = {
        "handoff.sender": "a",
        "handoff.receiver": receiver,
        "handoff.scope": "read",
    }
    spans = [
        span(1, "invoke_agent", agent("a")),
        span(2, "agent.handoff", grant),
        span(3, "invoke_agent", agent(receiver) | {"handoff.effective_scope": "admin"}),
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder, webhooks = tmp_path_factory.mktemp("monitoring"), queue.Queue()

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            webhooks.put(
                (
                    self.rfile.read(int(self.headers["content-length"])),
                    dict(self.headers),
                )
            )
            self.send_response(204)
            self.end_headers()

    with ExitStack() as stack:
        hook = stack.enter_context(HTTPServer(("127.0.0.1", 0), Hook))
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        free_port = "--web.listen-address=127.0.0.1:0"
        (folder / "am.yml").write_text("{route: {receiver: none}, receivers: [{name: none}]}")
        options = [
            "--config.file=am.yml",
            "--storage.path=am",
            "--cluster.listen-address=",
        ]
        alertmanager = start(
            stack,
            folder,
            "Listening on",
            "prometheus-alertmanager",
            free_port,
            *options,
        )
        (folder / "config.toml").write_text(
            f"listen = '127.0.0.1:0'\ngrpc_listen = '127.0.0.1:0'\n"
            f"[[alert]]\nalertmanager = '{alertmanager}'\n"
            f"[[alert]]\nwebhook = 'http://127.0.0.1:{hook.server_port}'\nsecret = '{SECRET}'\n"
        )
        binary = ROOT / "target/debug/tracebaton"
        server = start(stack, folder, "OTLP/HTTP", binary, "serve", "--config", "config.toml")
        target = {"targets": [server.removeprefix("http://")]}
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "tracebaton", "static_configs": [target]}],
        }
        (folder / "prometheus.yml").write_text(json.dumps(settings))
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
        prometheus = start(stack, folder, "Listening on", "prometheus", free_port, *options)
        eventually(lambda: "Server is ready" in (folder / "prometheus.log").read_text())

        def query(expression):
            answer = call(f"{prometheus}/api/v1/query?query={quote(expression)}")
            return json.loads(answer)["data"]["result"]

        eventually(lambda: query("up == 1"))
        call(f"{server}/v1/traces", overreach(AWKWARD_NAME))
        call(f"{server}/api/v1/maintain", {})
        yield SimpleNamespace(
            server=server, alertmanager=alertmanager, query=query, webhooks=webhooks
        )


def test_promtool_accepts_the_metrics_and_the_example_rules(live):
    metrics = call(f"{live.server}/metrics")
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
    subprocess.run(["promtool", "check", "rules", RULES], check=True)
    subprocess.run(
        ["promtool", "test", "rules", "alerts_test.yml"],
        cwd=Path(__file__).parent,
        check=True,
    )
    for name in re.findall(r"(?<!:)tracebaton_\w+", RULES.read_text()):
        assert re.search(rf"^{name}\b", metrics, re.MULTILINE), name


def test_prometheus_scrapes_and_an_example_rule_fires(live):
    [series] = eventually(lambda: live.query("tracebaton_handoffs_total == 1"))
    assert series["metric"]["receiver"] == AWKWARD_NAME
    eventually(lambda: live.query('ALERTS{alertname="AuthorityExceeded", alertstate="firing"}'))


def test_the_reference_library_verifies_a_webhook(live):
    message = Webhook(SECRET).verify(*live.webhooks.get(timeout=60))
    assert message["data"]["groups"][0]["kind"] == "scope_widening"


def test_alertmanager_fires_until_the_last_finding_of_a_group_is_resolved(live):
    def firing(receiver):
        alerts = json.loads(call(f"{live.alertmanager}/api/v2/alerts"))
        return [alert for alert in alerts if alert["labels"]["receiver"] == receiver]

    def resolve(finding):
        call(
            f"{live.server}/api/v1/findings/{finding['id']}/status",
            {"status": "resolved"},
        )

    for _ in range(2):
        call(f"{live.server}/v1/traces", overreach("c"))
    [alert] = eventually(lambda: firing("c"))
    assert alert["labels"]["alertname"] == "scope_widening"
    listed = call(f"{live.server}/api/v1/findings?group={alert['annotations']['group']}")
    first, second = json.loads(listed)["findings"]
    resolve(first)
    # Alerts go in order, so once this one is there, the resolution has been dealt with.
    call(f"{live.server}/v1/traces", overreach("d"))
    eventually(lambda: firing("d"))
    assert firing("c")
    resolve(second)
    eventually(lambda: not firing("c"))
