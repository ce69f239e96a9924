"""The independent verifier agrees with the product, on real and on awkward telemetry."""

import json
from hashlib import sha256
from pathlib import Path
from zipfile import ZipFile

import pytest
import rfc8785
from verify_bundle import verify

CAPTURES = Path(__file__).parents[2] / "fixtures/captures"
TRACE, SPAN = "ab" * 16, "cd" * 8
VALUES = [
    {},
    {"stringValue": "é\0 🙂"},
    {"boolValue": False},
    {"intValue": str(-(2**63))},
    *({"doubleValue": it} for it in (-0.0, 1e300, 2.0, "NaN", "-Infinity")),
    {"bytesValue": "AP8="},
    {"arrayValue": {"values": [{"intValue": "1"}, {"arrayValue": {}}]}},
    {"kvlistValue": {"values": [{"key": "k", "value": {"boolValue": True}}]}},
]


def awkward_requests():
    """Every field and type of value, and long texts that part inside a character."""
    pairs = [{"key": f"k{at}", "value": it} for at, it in enumerate(VALUES)]
    rich = {"attributes": pairs, "droppedAttributesCount": 300}
    ids = {"traceId": TRACE, "spanId": SPAN, "flags": 257}
    span = rich | ids | {"name": "odd", "kind": 3, "traceState": "a=b"}
    span |= {"parentSpanId": "ef" * 8, "status": {"code": 2, "message": "no"}}
    span |= {"startTimeUnixNano": "1", "endTimeUnixNano": str(2**62)}
    span |= {"events": [rich | {"name": "e", "timeUnixNano": "5"}]}
    span |= {"links": [rich | ids | {"traceState": "c=d"}, {}]}
    span |= {"droppedEventsCount": 1, "droppedLinksCount": 2}
    log = rich | ids | {"severityNumber": 9, "severityText": "INFO", "eventName": "e"}
    bodies = VALUES + [{"stringValue": "x" * 700 + end} for end in "éè"]
    logs = [log | {"body": body, "observedTimeUnixNano": "7"} for body in bodies]
    scope = {"scope": rich | {"name": "s", "version": "1"}, "schemaUrl": "inner"}
    resource = {"resource": rich, "schemaUrl": "outer"}
    yield {"resourceSpans": [resource | {"scopeSpans": [scope | {"spans": [span]}]}]}
    yield {"resourceLogs": [resource | {"scopeLogs": [scope | {"logRecords": logs}]}]}


@pytest.fixture(scope="module")
def server(serve):
    server = serve()
    awkward = server.folder / "awkward.jsonl"
    awkward.write_text("\n".join(map(json.dumps, awkward_requests())))
    server.run("import", awkward, *CAPTURES.glob("*-faulty"))
    server.key = server.run("ledger", "key")["key"]
    return server


def export(server, workflow, *options):
    server.run("evidence", "export", workflow, "--out", "bundle.zip", *options)
    return ZipFile(server.folder / "bundle.zip")


def repacked(server, files):
    with ZipFile(server.folder / "forged.zip", "w") as forged:
        for name, data in files.items():
            forged.writestr(name, data)
    return ZipFile(server.folder / "forged.zip")


@pytest.mark.parametrize("options", [[], ["--no-content"]])
def test_every_bundle_verifies(server, options):
    workflows = server.run("list", "--limit", "1000")["workflows"]
    assert len(workflows) > 40
    for workflow in (it["id"] for it in workflows):
        assert verify(export(server, workflow, *options), server.key) == workflow


def test_a_bundle_that_another_tool_zipped_again_verifies(server):
    bundle = export(server, TRACE)
    repacked(server, {name: bundle.read(name) for name in bundle.namelist()})
    assert server.run("verify", "forged.zip", "--key", server.key)["verified"]


@pytest.mark.parametrize(
    ("name", "was", "becomes"),
    [
        ("traces.jsonl", b'"odd"', b'"old"'),
        ("logs.jsonl", "xé".encode(), b"xe"),
        ("seals.json", b'"telemetry"', b'"control_point"'),
    ],
)
def test_a_change_fails_even_past_the_manifest(server, monkeypatch, name, was, becomes):
    bundle = export(server, TRACE)
    files = {name: bundle.read(name) for name in bundle.namelist()}
    files[name] = files[name].replace(was, becomes)
    with pytest.raises(SystemExit, match=f"{name} was changed"):
        verify(repacked(server, files), server.key)

    manifest = json.loads(files["manifest.json"])
    signed = rfc8785.dumps({k: v for k, v in manifest.items() if k != "signature"})
    manifest["files"][name] = sha256(files[name]).hexdigest()
    files["manifest.json"] = json.dumps(manifest)
    with pytest.raises(SystemExit, match="manifest.json"):
        verify(repacked(server, files), server.key)

    # As if the holder of the signing key had signed the new manifest.
    monkeypatch.setattr(rfc8785, "dumps", lambda _: signed)
    with pytest.raises(SystemExit, match="the records of seal"):
        verify(repacked(server, files), server.key)


def test_a_bundle_verifies_after_an_erasure(serve):
    server = serve()
    server.run("import", CAPTURES / "openaiagents-otel-handoffs-faulty")
    server.run("maintain")
    [workflow] = (it["id"] for it in server.run("list")["workflows"])
    server.run("erase", "--subject", "annual income")
    bundle = export(server, workflow)
    assert b"amendment" in bundle.read("seals.json")
    assert verify(bundle, server.run("ledger", "key")["key"]) == workflow


def test_another_key_fails(server, serve):
    with pytest.raises(SystemExit, match="not signed with this key"):
        verify(export(server, TRACE), serve().run("ledger", "key")["key"])
