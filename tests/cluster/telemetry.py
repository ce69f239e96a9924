"""Small workflows as OTLP/JSON, and a store's whole account of what it holds."""

import secrets
import time
import uuid


def span(trace, number, parent, name, attributes):
    now = time.time_ns()
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": now,
        "endTimeUnixNano": now + 1000,
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
    }


def agent(trace, number, parent, name, more):
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(trace, number, parent, f"invoke_agent {name}", attributes | more)


def relay(length, faulty=False, principal="user:someone"):
    """The spans of each trace of a workflow. Neighbouring traces share only a task id."""
    traces, received = [], {}
    for place in range(length):
        trace, task = secrets.token_hex(16), str(uuid.uuid4())
        spans = [agent(trace, 1, 0, f"agent-{place}", received | {"user.id": principal})]
        if place + 1 < length:
            handoff = {
                "handoff.sender": f"agent-{place}",
                "handoff.receiver": f"agent-{place + 1}",
                "handoff.task_id": task,
                "handoff.principal": principal,
                "handoff.payload_sha256": "1" * 64,
            }
            spans.append(span(trace, 2, 1, "agent.handoff", handoff))
        traces.append(spans)
        digit = "2" if faulty and place == 0 else "1"
        received = {"handoff.task_id": task, "handoff.received_payload_sha256": digit * 64}
    return traces


def request(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def send(node, *traces):
    spans = [it for trace in traces for it in trace]
    assert node.ask("/v1/traces", request(spans))[0] == 200


def every(node, things):
    items, cursor = [], ""
    while cursor is not None:
        page = node.api(f"{things}?limit=1000" + (cursor and f"&cursor={cursor}"))
        items, cursor = items + page[things], page["next"]
    return items


def account(node):
    """All that must not depend on how the records came, nor on who took them in."""

    def rows(query):
        return sorted(node.api("sql", {"query": query})["rows"], key=str)

    findings = [{k: v for k, v in it.items() if k != "found_at"} for it in every(node, "findings")]
    workflows = every(node, "workflows")
    return {
        "totals": node.api("stats"),
        "spans": rows("SELECT trace_id, span_id, workflow_id FROM spans"),
        "handoffs": rows("SELECT id, workflow_id, sender, receiver FROM handoffs"),
        "workflows": workflows,
        "some in full": [node.api(f"workflows/{it['id']}") for it in workflows[::50]],
        "findings": sorted(findings, key=lambda it: it["id"]),
    }
