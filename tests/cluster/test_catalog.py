"""The queries that no other test reaches give the same on SQLite and on PostgreSQL."""

import json
import time

import pytest
from nodes import eventually
from telemetry import agent, every, relay, send


@pytest.fixture(params=["one machine", "cluster"])
def start(request, node, storage):
    on = storage if request.param == "cluster" else {}
    return lambda config="": node(config, on=on).start()


def test_triage_the_inventory_and_the_audit_log(start):
    node = start("[siem]\nfile = 'siem.jsonl'")
    send(node, *relay(2, faulty=True), *relay(2, faulty=True))
    node.run("maintain")
    [group] = node.api("findings/groups?kind=transit_mismatch")["groups"]
    assert group["count"] == 2
    events = (node.folder / "siem.jsonl").read_text
    eventually("the SIEM hears of them", lambda: "transit_mismatch" in events())
    assert len(node.api("workflows?finding=transit_mismatch&agent=agent-1")["workflows"]) == 2
    assert node.api(f"findings/{group['id']}/status", {"status": "muted"})["findings"] == 2
    assert node.api("findings?kind=transit_mismatch")["findings"] == []
    assert [it["name"] for it in node.api("agents")["agents"]] == ["agent-0", "agent-1"]

    workflow = every(node, "workflows")[0]["id"]
    node.run("evidence", "export", workflow, "--out", "bundle.zip")
    filters = f"action=export&actor=local&about={workflow}&since=2020-01-01T00:00:00Z"
    assert len(node.api(f"audit?{filters}")["entries"]) == 1
    assert node.api("audit?until=2020-01-01T00:00:00Z")["entries"] == []
    key = node.run("keys", "create", "--role", "admin", "--config", "config.toml")["key"]
    assert node.ask("/auth/session", {}, key=key)[0] == 204


def test_holds_mentions_sampling_and_expiring_content(start, tmp_path):
    (tmp_path / "rules.toml").write_text("[[workflow]]\nmatch = '*'\norphan_after = '1s'")
    retention = "[retention]\ncontent = '1s'\nflagged_content = '1s'\n[sampling]\nquiet_traces = 0"
    node, (held, quiet) = start(f"rules = '../rules.toml'\n{retention}"), (relay(2), relay(1))
    mention = {"session.id": "about Zebediah Quill", "gen_ai.input.messages": "[1234567]"}
    mentioning = relay(2)
    mentioning[0].append(agent(mentioning[0][0]["traceId"], 3, 1, "clerk", mention))
    send(node, *held, *quiet, *mentioning)
    hold = node.api("holds", {"workflow": held[0][0]["traceId"]})
    assert node.api("holds")["holds"] == [hold]
    assert node.api("erasures", {"workflow": held[1][0]["traceId"]})["workflows"][0]["holds"]
    [affected] = node.api("erasures", {"subject": "Zebediah Quill"})["workflows"]
    assert affected["effect"] == "mentions"

    time.sleep(1)
    node.run("maintain")
    assert len(every(node, "workflows")) == 2
    assert node.api("stats")["workflows"] == 3
    left = json.dumps([every(node, "workflows"), node.api(f"traces/{affected['workflow_id']}")])
    assert "clerk" in left
    assert "Zebediah" not in left
    assert "1234567" not in left
