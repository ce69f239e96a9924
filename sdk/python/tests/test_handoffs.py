import asyncio
import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pydantic
import pytest
from opentelemetry import baggage, context, propagate, trace

import tracebaton
from tracebaton import agent, current_run, hand_off, receive


def envelope(payload="go", **options):
    with agent("a", principal="user:amara", scope="read:*"), hand_off("b", payload, **options) as handoff:
        return handoff.envelope()


def test_the_applications_provider_is_kept_and_its_spans_join_the_workflow(records):
    with agent("a", workflow="loan-1"):
        trace.get_tracer("other").start_span("lookup").end()
    assert trace.get_tracer_provider() is records.provider
    assert records.spans("lookup")[0].attributes["workflow.id"] == "loan-1"


def test_scope_only_narrows_unless_widened(records):
    with pytest.raises(tracebaton.ScopeError, match="does not hold write:x"):
        envelope(scope="read:x write:x")
    assert records.events("agent.handoff") == []
    with receive("b", envelope(scope="write:x", widen=True)) as run:
        assert run.scope == ("write:x",)
    with receive("b", envelope(scope="read:x"), scope="read:* write:x") as run:
        assert run.scope == ("read:x",)
        with pytest.raises(tracebaton.ScopeError):
            hand_off("c", "go", scope="read:y")
    assert records.spans("invoke_agent b")[-1].attributes["handoff.effective_scope"] == ("read:*", "write:x")


def test_other_outgoing_calls_and_external_receivers_learn_nothing_of_the_principal(records):
    token = context.attach(baggage.set_baggage("tenant", "7"))
    with receive("b", envelope()):
        headers = {}
        propagate.inject(headers)
    context.detach(token)
    assert headers["baggage"] == "tenant=7"
    for text in (json.dumps(headers), envelope(external=True)):
        assert "amara" not in text and "read:" not in text


class Figures(pydantic.BaseModel):
    period: str


@pytest.mark.parametrize("schema", [Figures, {"required": ["period"]}, lambda figures: "period" in figures])
def test_an_artifact_is_checked_by_hash_and_schema(records, schema):
    whole, bare = {"income": 96000, "period": "annual"}, {"income": 96000}

    def check(sent, stored):
        message = envelope(sent, ref="store:1")
        assert "96000" not in message and tracebaton.payload_ref(message) == "store:1"
        with receive("b", message, json.dumps(stored).encode(), schema=schema, strict=True) as run:
            return run.payload

    assert check(whole, whole) == whole
    with pytest.raises(tracebaton.RejectedPayload, match="not what was sent"):
        check(whole, bare)
    with pytest.raises(tracebaton.RejectedPayload, match="schema"):
        check(bare, bare)
    assert [span.attributes["handoff.schema_valid"] for span in records.spans("invoke_agent b")] == [True, False, False]
    assert records.states() == ["rejected", "rejected"]


def test_a_retry_keeps_its_id_and_an_error_keeps_its_message(records):
    with agent("a"):
        with pytest.raises(TimeoutError), hand_off("b", "go") as first:
            assert [event.attributes["handoff.id"] for event in records.events("agent.handoff")] == [first.id]
            raise TimeoutError("secret")
        with hand_off("b", "go", retry_of=first):
            pass
    one, two = records.spans("agent.handoff")
    assert (one.status.description, one.events, two.status.is_ok) == ("TimeoutError", (), True)
    assert (two.attributes["handoff.id"], two.attributes["handoff.attempt"]) == (first.id, 2)


def test_a_working_task_ends_with_its_run_and_a_parked_one_does_not(records):
    for state in ("working", "input-required"):
        with receive("b", envelope()) as run:
            run.state(state)
    for error in (KeyError, asyncio.CancelledError):
        with pytest.raises(error), receive("b", envelope()) as run:
            run.state("working")
            raise error
    assert records.states() == ["working", "completed", "input-required", "working", "failed", "working", "canceled"]


def test_a_payload_with_no_hash_does_not_fail_the_application(records):
    with agent("a"), hand_off("b", tracebaton.produced({"n": float("nan")})) as handoff:
        with receive("b", handoff.headers, {"n": float("nan")}, strict=True) as run:
            assert run.verified is None
            run.result(object())


def test_switching_back_returns_to_the_earlier_depth(records):
    message, depths = envelope(shape="switch"), []
    for name, following in ["ba", "ab", "bc", "ca"]:
        with receive(name, message) as run, hand_off(following, "go", shape="switch") as handoff:
            message = handoff.envelope()
            depths.append(run.depth)
    assert depths == [1, 0, 1, 2]


def test_headers_may_be_pairs_of_bytes(records):
    pairs = [(name.upper().encode(), value.encode()) for name, value in json.loads(envelope())["headers"].items()]
    with receive("b", pairs, b'\xef\xbb\xbf "go"\r\n') as run:
        assert (run.verified, run.principal) == (True, "user:amara")


def test_tasks_and_threads_each_keep_their_own_run(records):
    @agent("worker")
    async def worker(pool):
        run = current_run()
        await asyncio.sleep(0)
        assert pool.submit(tracebaton.bind(current_run)).result() is run is current_run()
        return run

    async def main():
        with ThreadPoolExecutor(2) as pool:
            async with agent("lead", principal="user:amara") as lead:
                return lead, await asyncio.gather(*(worker(pool) for _ in range(5)))

    lead, runs = asyncio.run(main())
    assert len(set(runs)) == 5 and current_run() is None
    assert {(run.workflow_id, run.principal, run.depth) for run in runs} == {(lead.workflow_id, "user:amara", 1)}


def test_log_lines_are_stamped(records, caplog):
    caplog.handler.addFilter(tracebaton.LogFilter())
    with receive("b", envelope(task_id="t-7")) as run:
        logging.getLogger("app.child").warning("inside")
    logging.getLogger("app").warning("outside")
    inside, outside = ((r.trace_id, r.task_id, r.workflow_id, r.agent) for r in caplog.records)
    assert inside == (f"{run.span.get_span_context().trace_id:032x}", "t-7", run.workflow_id, "b")
    assert outside == ("",) * 4


def test_a_broken_mask_lets_nothing_out(records):
    with agent("a"):
        trace.get_current_span().add_event("note", {"names": ["Whitlock"]})
    spans = records.spans("invoke_agent a")
    tracebaton.MaskingSpanExporter(records.span_exporter, lambda text: 1 / 0).export(spans)
    [masked] = records.spans("[mask failed]")
    assert "Whitlock" in spans[0].to_json() and "Whitlock" not in masked.to_json()
    assert masked.attributes["workflow.id"] == spans[0].attributes["workflow.id"]


def test_with_only_a_tracer_provider_events_go_on_spans():
    program = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
import tracebaton
trace.set_tracer_provider(TracerProvider())
with tracebaton.agent("a") as run:
    tracebaton.decision("route", "b")
print(run.span.events[0].name)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "agent.decision\n"
