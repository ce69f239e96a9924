"""The stock exporters, told only where to send and how, deliver traces and logs."""

import json
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BINARY = os.environ["BINARY"]
PYTHON = ["opentelemetry-instrument", "python", HERE / "agents.py"]
NODE = ["node", HERE / "agents.mjs"]
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("OTEL_", "TRACEBATON_")) and not name.lower().endswith("_proxy")
}


@pytest.fixture
def server(tmp_path):
    addresses = ["--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"]
    command = [BINARY, "serve", "--data", tmp_path / "data", *addresses]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=CLEAN) as process:
        urls = {}
        for line in process.stderr:
            for transport in ("gRPC", "HTTP"):
                if f"OTLP/{transport}" in line:
                    urls[transport] = line.split()[-1]
            if len(urls) == 2:
                break
        yield urls
        process.terminate()


def run(program, exporter, **settings):
    settings |= {
        "OTEL_TRACES_EXPORTER": exporter,
        "OTEL_LOGS_EXPORTER": exporter,
        "OTEL_METRICS_EXPORTER": "none",
    }
    done = subprocess.run(program, env=CLEAN | settings, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def tracebaton(*arguments, status=0, stdin=None):
    done = subprocess.run(
        [BINARY, *arguments], env=CLEAN, capture_output=True, input=stdin, check=False
    )
    assert (done.returncode, done.stderr) == (status, b"")
    return [json.loads(line) for line in done.stdout.splitlines()]


def assert_diagnosed(workflow):
    assert (workflow["span_count"], workflow["log_count"]) == (3, 1)
    [handoff] = workflow["handoffs"]
    assert (handoff["sender"], handoff["receiver"]) == ("intake", "compliance")
    assert handoff["scope"] == ["read:a", "read:b"]
    assert [finding["kind"] for finding in workflow["findings"]] == ["transit_mismatch"]


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize(
    ("program", "exporter", "protocol"),
    [
        pytest.param(PYTHON, "otlp", "grpc", id="python-grpc"),
        pytest.param(PYTHON, "otlp", "http/protobuf", id="python-protobuf"),
        pytest.param(PYTHON, "otlp_json_http", "http/json", id="python-json"),
        pytest.param(NODE, "otlp", "grpc", id="node-grpc"),
        pytest.param(NODE, "otlp", "http/protobuf", id="node-protobuf"),
        pytest.param(NODE, "otlp", "http/json", id="node-json"),
    ],
)
def test_delivery(server, program, exporter, protocol, compression):
    settings = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": server["gRPC" if protocol == "grpc" else "HTTP"],
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
    }
    if compression != "none":
        settings["OTEL_EXPORTER_OTLP_COMPRESSION"] = compression
    run(program, exporter, **settings)

    remote = ["--json", "--url", server["HTTP"]]
    [summary] = tracebaton("list", *remote)[0]["workflows"]
    assert_diagnosed(tracebaton("show", summary["id"], *remote)[0])

    traces, logs = tracebaton("export", summary["id"], *remote)
    scopes = [scope for group in traces["resourceSpans"] for scope in group["scopeSpans"]]
    [event] = [event for it in scopes for span in it["spans"] for event in span.get("events", [])]
    assert {it["key"]: it["value"] for it in event["attributes"]} == {
        "text": {"stringValue": "café 🙂"},
        "int": {"intValue": "9007199254740991"},
        "double": {"doubleValue": 0.5},
        "bool": {"boolValue": True},
    }
    [log] = logs["resourceLogs"][0]["scopeLogs"][0]["logRecords"]
    assert (log["body"], log["severityNumber"]) == ({"stringValue": "checked"}, 13)


@pytest.mark.parametrize("exporter", ["console", "otlp_json_file"])
def test_what_python_prints_can_be_piped_into_check(exporter):
    [answer] = tracebaton("check", "--json", "-", stdin=run(PYTHON, exporter), status=1)
    [workflow] = answer["workflows"]
    assert_diagnosed(workflow)
