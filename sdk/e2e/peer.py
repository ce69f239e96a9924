"""The Python end of the cross-language tests: answers each JSON line on standard input with one."""

import asyncio
import base64
import json
import sys

from opentelemetry import trace

import tracebaton


def reply(answer):
    print(json.dumps(answer), flush=True)


def send(request):
    payload = base64.b64decode(request["base64"]) if "base64" in request else json.loads(request["json"])
    with tracebaton.agent("sender", principal="user:zoë", scope="read:*"):
        tracebaton.produced(payload)
        with tracebaton.hand_off("receiver", payload, shape=request["shape"], scope="read:figures") as handoff:
            body = base64.b64encode(handoff.body).decode()
            sent = {"envelope": handoff.envelope(), "headers": handoff.headers, "body": body}
            if not request.get("wait"):
                return sent
            reply(sent)
            handoff.result(json.loads(sys.stdin.readline()))
            return {}


def receive(request):
    message = (
        [request["envelope"]] if "envelope" in request else [request["headers"], base64.b64decode(request["body"])]
    )
    with tracebaton.receive("receiver", *message, strict=request.get("strict", False)) as run:
        if request.get("work"):
            trace.get_tracer("other").start_span("lookup", attributes={"applicant": "Dana Whitlock"}).end()
            tracebaton.prompt("Assess Dana Whitlock.")
            tracebaton.decision("policy_check", "deny", reasoning="Whitlock owes too much.", options=["pass", "deny"])
            with tracebaton.action("send_letter", {"to": "Whitlock"}, reasoning="The applicant must be told."):
                pass
        return {
            "verified": run.verified,
            "workflow": run.workflow_id,
            "principal": run.principal,
            "scope": run.scope,
            "depth": run.depth,
            "result": run.result({"approved": True, "rate": 4.5}),
        }


def guard(request):
    call = request["tool"], request["arguments"]
    with tracebaton.agent("desk", principal="user:zoë", scope="pay"), tracebaton.agent("clerk") as run:
        if "wait" in request:
            ruling = asyncio.run(tracebaton.guard_async(*call, wait=request["wait"]))
        else:
            ruling = tracebaton.guard(*call)
        return {"id": ruling.id, "workflow": run.workflow_id}


def digest(request):
    return {"sha256": tracebaton.payload_sha256(json.loads(request["json"]))}


tracebaton.setup(
    "python-peer",
    capture_payloads="capture" in sys.argv,
    mask=(lambda text: text.replace("Whitlock", "[name]")) if "mask" in sys.argv else None,
    sample=0.0 if "sample" in sys.argv else None,
)
for line in sys.stdin:
    request = json.loads(line)
    try:
        reply({"hash": digest, "send": send, "receive": receive, "guard": guard}[request["do"]](request))
    except (ValueError, tracebaton.GuardError) as error:
        reply({"error": str(error)})
