"""The examples, run as their README says."""

import shlex
import subprocess
import sys

from conftest import ROOT, alarms, hops

LOAN = [
    ("intake", "extraction", "remote", "match"),
    ("extraction", "compliance", "remote", "match"),
    ("compliance", "recommender", "queue", "match"),
]
RULES = ("--rules", ROOT / "examples/loan/rules.toml")


def run(server, command):
    output = subprocess.check_output(command, shell=True, cwd=ROOT / "examples", env=server.env, text=True, timeout=180)
    return output, output.split()[-1]


def sources(workflow):
    return [hop["payload"]["source"] for hop in workflow["handoffs"]]


def test_the_broken_loan_points_at_the_summary(server):
    output, name = run(server, f"{shlex.quote(sys.executable)} loan/run.py")
    assert "96,000 per month" in output
    workflow = server.settled(name)
    assert (hops(workflow), sources(workflow)) == (LOAN, ["match", "mismatch", "match"])
    assert alarms(workflow) == [(kind, "extraction", "compliance") for kind in ("meaning_changed", "source_mismatch")]
    assert ("contract_violation", "extraction", "compliance") in alarms(server.settled(name, *RULES))


def test_the_repaired_loan_is_verified_at_every_hop(server):
    output, name = run(server, f"{shlex.quote(sys.executable)} loan/run.py --repaired")
    assert "96,000 per year" in output
    workflow = server.settled(name, *RULES)
    assert (hops(workflow), sources(workflow), alarms(workflow)) == (LOAN, ["match"] * 3, [])
    first, second, _ = workflow["handoffs"]
    assert (first["result"]["transit"], second["result"]["transit"]) == ("match", "match")
    assert second["payload"]["ref"].startswith("figures:")
    assert {(hop["principal"], hop["state"]) for hop in workflow["handoffs"]} == {("user:amara", "completed")}


def test_three_traces_make_one_report(server):
    stages = [f"{shlex.quote(sys.executable)} report/agents.py {role}" for role in ("planner", "researcher", "writer")]
    workflow = server.settled(run(server, " | ".join(stages))[1])
    assert hops(workflow) == [("planner", "researcher", "queue", "match"), ("researcher", "writer", "queue", "match")]
    assert (len(workflow["trace_ids"]), sources(workflow), alarms(workflow)) == (3, ["match", "derived"], [])
