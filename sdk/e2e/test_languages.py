"""What the three SDKs have in common, each as a real process."""

import base64
import hashlib
import itertools
import json
import socket
from contextlib import ExitStack

import pytest
import rfc8785
from conftest import PEERS, ROOT, Peer, alarms, hops
from hypothesis import given, settings
from hypothesis import strategies as st

VECTORS = json.loads((ROOT / "fixtures/hash-vectors.json").read_text())["vectors"]
FIGURES = json.dumps({"name": "Zoë Whitlock 😀", "income": 96000.0, "rate": 1e-7, "period": "annual"})
PAIRS = list(itertools.product(PEERS, PEERS))
each_language = pytest.mark.parametrize("language", PEERS)

scalars = st.none() | st.booleans() | st.text() | st.floats(allow_nan=False, allow_infinity=False)
payloads = st.recursive(
    scalars | st.integers(1 - 2**53, 2**53 - 1), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)
)


@pytest.fixture(scope="module")
def peers(server):
    with ExitStack() as stack:
        yield {(role, lang): stack.enter_context(Peer(lang, server.url)) for lang in PEERS for role in ("send", "take")}


def ended(workflow):
    return workflow["span_count"] >= 3 and workflow["log_count"] >= 2


@each_language
def test_hash_vectors(peers, language):
    for vector in VECTORS:
        answer = peers["send", language].ask(do="hash", json=vector["json"])
        if vector["jcs"]:
            assert answer == {"sha256": vector["jcs"]["sha256"]}, vector["name"]
        elif not vector["jcs_refused"].startswith("integer"):
            assert "error" in answer, vector["name"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(payload=payloads)
def test_generated_payloads_hash_alike_and_cross_every_border(peers, payload):
    expected = hashlib.sha256(rfc8785.dumps(payload)).hexdigest()
    for sender, receiver in itertools.pairwise([*PEERS, "python"]):
        sent = peers["send", sender].ask(do="send", json=json.dumps(payload), shape="queue")
        assert sent["headers"]["x-payload-sha256"] == expected
        assert peers["take", receiver].ask(do="receive", envelope=sent["envelope"])["verified"] is True


@pytest.mark.parametrize(("sender", "receiver"), PAIRS)
def test_each_receives_from_each_in_every_shape(server, peers, sender, receiver):
    names = {}
    for shape in ("delegation", "switch", "remote", "queue", "tool"):
        waits = shape not in ("switch", "queue")
        sent = peers["send", sender].ask(do="send", json=FIGURES, shape=shape, wait=waits)
        headers = {name.title(): value for name, value in sent["headers"].items()}
        message = {"headers": headers, "body": sent["body"]} if waits else {"envelope": sent["envelope"]}
        run = peers["take", receiver].ask(do="receive", strict=True, **message)
        assert (run["verified"], run["principal"], run["scope"], run["depth"]) == (
            True,
            "user:zoë",
            ["read:figures"],
            1,
        )
        assert "baggage" not in sent["headers"]
        if waits:
            peers["send", sender].ask(**run["result"])
        names[shape, waits] = run["workflow"]

    for (shape, waits), name in names.items():
        server.workflow(name, ended)
        workflow = server.settled(name)
        assert (hops(workflow), workflow["findings"]) == ([("sender", "receiver", shape, "match")], [])
        [hop] = workflow["handoffs"]
        assert (hop["origin"], hop["state"], hop["payload"]["source"]) == ("recorded", "completed", "match")
        assert (hop["principal"], hop["actors"], hop["scope"]) == ("user:zoë", ["sender"], ["read:figures"])
        assert hop["result"]["transit"] == ("match" if waits else "unverified")
        assert len(workflow["trace_ids"]) == (2 if shape == "queue" else 1)


@pytest.mark.parametrize(("sender", "receiver"), PAIRS)
def test_bytes_travel_as_bytes(peers, sender, receiver):
    raw = bytes(range(256))
    sent = peers["send", sender].ask(do="send", base64=base64.b64encode(raw).decode(), shape="queue")
    assert sent["headers"]["x-payload-sha256"] == hashlib.sha256(raw).hexdigest()
    for message in ({"envelope": sent["envelope"]}, {"headers": sent["headers"], "body": sent["body"]}):
        assert peers["take", receiver].ask(do="receive", **message)["verified"] is True


def test_an_integer_that_a_parser_rounds_is_a_mismatch(peers):
    envelope = peers["send", "python"].ask(do="send", json=str(2**53 + 1), shape="queue")["envelope"]
    verified = {lang: peers["take", lang].ask(do="receive", envelope=envelope)["verified"] for lang in PEERS}
    assert verified == {"python": True, "rust": True, "typescript": False}


@each_language
def test_a_changed_payload_is_recorded_or_refused(server, peers, language):
    for strict in (False, True):
        sent = peers["send", "python"].ask(do="send", json=FIGURES, shape="queue")
        run = peers["take", language].ask(do="receive", envelope=sent["envelope"].replace("annual", ""), strict=strict)
        assert "not what was sent" in run["error"] if strict else run["verified"] is False
        name = json.loads(sent["headers"]["x-handoff-context"])["workflow"]
        server.workflow(name, lambda workflow, strict=strict: ended(workflow) and workflow["log_count"] == 2 + strict)
        workflow = server.settled(name)
        assert alarms(workflow) == [("transit_mismatch", "sender", "receiver")]
        assert workflow["handoffs"][0]["state"] == ("rejected" if strict else "completed")


@each_language
def test_a_hand_written_python_sender_never_causes_a_false_mismatch(peers, language):
    def verified(text, body):
        headers = {"x-payload-sha256": hashlib.sha256(text.encode()).hexdigest()}
        body = base64.b64encode(body.encode()).decode()
        return peers["take", language].ask(do="receive", headers=headers, body=body)["verified"]

    for vector in VECTORS:
        if vector["jcs"]:
            text = vector["python_sorted"]["text"]
            ambiguous = language == "typescript" and vector["name"].startswith(("float", "exponent", "negative-zero-f"))
            assert verified(text, text) in ((True, None) if ambiguous else (True,)), vector["name"]
    assert verified('{"period":"annual"}', '{"period":"monthly"}') is False


@each_language
def test_damaged_messages(peers, language):
    peer = peers["take", language]
    for envelope in ("not json", "[]", '{"payload": 1}', '{"headers": 3}'):
        assert "envelope" in peer.ask(do="receive", envelope=envelope)["error"]
    for context in ("{", "null", "[1]", '{"workflow": "w-1", "depth": -1, "scope": 3, "actors": [1]}'):
        headers = {
            "x-handoff-context": context,
            "traceparent": "00-zz",
            "x-payload-hash-form": "md5",
            "x-handoff-id": 7,
        }
        run = peer.ask(do="receive", envelope=json.dumps({"headers": headers}))
        assert (run["verified"], run["depth"]) == (None, 0)


def work(server, language, *flags):
    """One handoff and a receiver that does everything. Returns the workflow and all its records as text."""
    with Peer(language, server.url, *flags) as peer:
        sent = peer.ask(do="send", json=FIGURES, shape="switch")
        name = peer.ask(do="receive", envelope=sent["envelope"], work=True)["workflow"]
        assert peer.close() == 0
    return server.settled(name), (server.folder / f"{name}.jsonl").read_text()


@each_language
def test_payloads_are_not_captured_unless_asked(server, language):
    workflow, records = work(server, language)
    assert '"annual\\"' not in records and "gen_ai.tool.call.arguments" not in records
    assert "Whitlock owes too much." in records and "The applicant must be told." in records
    assert [kind for kind, *_ in alarms(workflow)] in ([], ["policy_denied"])

    trace = workflow["trace_ids"][0]
    resources = json.loads(server.get(f"traces/{trace}"))["resourceSpans"]
    spans = {span["name"]: span for r in resources for scope in r["scopeSpans"] for span in scope["spans"]}
    assert [a["key"] for a in spans["lookup"]["attributes"]].count("workflow.id") == 1
    content = server.get(f"traces/{trace}/spans/{spans['invoke_agent receiver']['spanId']}/content")
    assert content == "Assess Dana Whitlock."


@each_language
def test_the_mask_covers_everything_that_leaves(server, language):
    workflow, records = work(server, language, "capture", "mask")
    assert '"annual\\"' in records and "Dana [name]" in records and "Whitlock" not in records
    assert hops(workflow) == [("sender", "receiver", "switch", "match")]


@each_language
def test_sampling_keeps_the_evidence(server, language):
    workflow, records = work(server, language, "sample")
    assert '"lookup"' not in records and "execute_tool send_letter" in records and "owes too much" in records
    assert hops(workflow) == [("sender", "receiver", "switch", "match")]
    assert "broken_chain" not in [finding["kind"] for finding in workflow["findings"]]


@each_language
def test_a_hop_that_hangs_and_is_killed_is_still_seen(server, language):
    with Peer(language, server.url) as peer:
        sent = peer.ask(do="send", json=FIGURES, shape="remote", wait=True)
        name = json.loads(sent["headers"]["x-handoff-context"])["workflow"]
        server.workflow(name, lambda workflow: workflow["handoffs"])
    workflow = server.workflow(name)
    assert (workflow["span_count"], hops(workflow)) == (0, [("sender", "receiver", "remote", "unverified")])


@each_language
@pytest.mark.parametrize("state", ["down", "silent"])
def test_a_dead_server_neither_fails_nor_stalls_the_application(language, state):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if state == "silent":
            dead.listen(64)
        with Peer(language, f"http://127.0.0.1:{dead.getsockname()[1]}") as peer:
            for _ in range(1000):
                sent = peer.ask(do="send", json=FIGURES, shape="queue")
                assert peer.ask(do="receive", envelope=sent["envelope"])["verified"] is True
            # Well above the SDKs' own limits, and below the 30 seconds and more that stock exporters take.
            assert peer.close(timeout=15) == 0


@each_language
def test_an_envelope_may_be_saved_another_way(peers, language):
    envelope = json.loads(peers["send", "python"].ask(do="send", json=FIGURES, shape="queue")["envelope"])
    saved = "\ufeff" + json.dumps(envelope, indent=2).replace("\n", "\r\n") + "\r\n\r\n"
    assert peers["take", language].ask(do="receive", envelope=saved)["verified"] is True
