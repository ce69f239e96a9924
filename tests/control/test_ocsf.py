"""Every kind of SIEM event, through every sink, against the published OCSF schema."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import jsonschema
import pytest
import requests
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

CAPTURE = Path(__file__).parents[2] / "fixtures/captures/langgraph-openinference-command-faulty"
POLICIES = """
permit (principal, action, resource);
forbid (principal, action, resource == Tool::"wipe");
@approval forbid (principal, action, resource == Tool::"refund");
"""
SCHEMA = get_ocsf_schema(version="1.8.0")


@pytest.fixture
def collector():
    """Its address, and the events that it has taken."""
    events = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            match self.path, self.headers["authorization"]:
                case "/services/collector/event", "Splunk t0ken":
                    events.extend(json.loads(line)["event"] for line in body.splitlines())
                case "/", "Bearer t0ken":
                    events.extend(json.loads(body))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever).start()
        yield f"http://127.0.0.1:{listener.server_port}", events
        listener.shutdown()


def act(server):
    admin = server.run("keys", "create", "--data", "data", "--role", "admin")["key"]
    server.env["TRACEBATON_API_KEY"] = admin
    agent = server.run(
        "keys", "create", "--role", "agent", "--agent", "clerk", "--principal", "user:amara"
    )["key"]
    as_agent = {"headers": {"authorization": f"Bearer {agent}"}}
    for tool, answer in [
        ("read", None),
        ("wipe", None),
        ("refund", "approve"),
        ("refund", "reject"),
    ]:
        context = {"actors": ["desk"], "arguments": {"answer": answer}}
        call = {"action": "call_tool", "resource": tool, "context": context}
        approval = requests.post(f"{server.url}/api/v1/decide", json=call, **as_agent).json()[
            "approval"
        ]
        if approval:
            server.run("approvals", answer, approval)
    assert requests.get(f"{server.url}/api/v1/audit", **as_agent).status_code == 403
    server.run("import", CAPTURE)
    server.run("maintain")


def validate(event):
    name = OcsfJsonSchemaEmbedded(SCHEMA).lookup_class_name_from_uid(event["class_uid"])
    schema = OcsfJsonSchemaEmbedded(SCHEMA).get_class_schema(
        name, event["metadata"].get("profiles", [])
    )
    jsonschema.Draft202012Validator(schema).validate(event)
    # JSON Schema cannot say that a caption belongs to its number.
    attributes = SCHEMA["classes"][name]["attributes"]
    for key, number in event.items():
        if (caption := attributes[key].get("sibling")) in event and number != 99:
            assert event[caption] == attributes[key]["enum"][str(number)]["caption"]


@pytest.mark.parametrize(
    ("sink", "mode"), [("file", "enforce"), ("splunk", "enforce"), ("url", "record")]
)
def test_events_are_valid(serve, collector, tmp_path, sink, mode):
    (url, taken), file = collector, tmp_path / "events.jsonl"
    (tmp_path / "main.cedar").write_text(POLICIES)
    place = file if sink == "file" else url
    act(
        serve(
            f"[control]\npolicies = '{tmp_path}'\nmode = '{mode}'\n[siem]\n{sink} = '{place}'\ntoken = 't0ken'"
        )
    )

    expected = {
        "Allowed",
        "meaning_changed",
        "policy_denied",
        "key.create",
        "audit.read",
        "store.maintain",
    }
    expected |= (
        {"Logged"}
        if mode == "record"
        else {"Blocked", "Delayed", "Approved", "Rejected", "approval.reject"}
    )
    for _ in range(600):
        events = (
            [json.loads(line) for line in file.read_text().split("\n")[:-1]]
            if sink == "file"
            else list(taken)
        )
        names = (
            it.get("disposition")
            or it.get("finding_info", {}).get("title")
            or it["api"]["operation"]
            for it in events
        )
        if not (missing := expected - set(names)):
            break
        time.sleep(0.1)
    assert not missing
    for event in events:
        validate(event)
    with pytest.raises(jsonschema.ValidationError):
        validate(events[0] | {"invented": 1})
