"""The guard of each SDK, against a server with policies."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import BINARY, PEERS, Peer, serving

POLICIES = """
permit (principal == Agent::"clerk", action, resource)
when { context.principal == "user:zoë" && context.scope.contains("pay") }
when { context.depth == 1 && context.actors == ["desk"] };
@id("limit") forbid (principal, action, resource == Tool::"pay") when { context.arguments.amount > 10000 };
@approval forbid (principal, action, resource == Tool::"refund");
"""
each_language = pytest.mark.parametrize("language", PEERS)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "main.cedar").write_text(POLICIES)

    def key(*flags):
        return json.loads(
            subprocess.check_output([BINARY, "keys", "create", "--data", folder / "data", "--json", *flags])
        )["key"]

    keys = {"clerk": key("--role", "agent", "--agent", "clerk"), "admin": key("--role", "admin")}
    with serving(folder, {**os.environ, "TRACEBATON_CONTROL_POLICIES": str(folder / "main.cedar")}) as server:

        def run(*arguments):
            env = {**server.env, "TRACEBATON_API_KEY": keys["admin"]}
            return json.loads(subprocess.check_output([BINARY, *arguments, "--json"], env=env))

        yield server.url, keys["clerk"], run


@each_language
def test_a_call_goes_ahead_only_if_it_is_allowed(guarded, language):
    url, key, run = guarded
    with Peer(language, url, key=key) as peer:
        allowed = peer.ask(do="guard", tool="pay", arguments={"amount": 99.5})
        denied = peer.ask(do="guard", tool="pay", arguments={"amount": 10000.5})
        held = peer.ask(do="guard", tool="refund", arguments={"for": language})
        assert peer.close() == 0
    assert "forbidden by limit" in denied["error"] and "once approval" in held["error"]
    workflow = run("show", allowed["workflow"])
    assert [(it["id"], it["ruling"]["authority"]["attested"]) for it in workflow["decisions"]] == [
        (allowed["id"], "agent")
    ]
    with Peer(language, url, key="tbk_unknown") as peer:
        assert "401" in peer.ask(do="guard", tool="pay", arguments={"amount": 1})["error"]


@each_language
@pytest.mark.parametrize("answer", ["approve", "reject"])
def test_a_held_call_waits_for_a_person(guarded, language, answer):
    url, key, run = guarded
    earlier = {it["id"] for it in run("approvals")["approvals"]}
    with ThreadPoolExecutor() as pool, Peer(language, url, key=key) as peer:
        asking = pool.submit(peer.ask, do="guard", tool="refund", arguments={language: answer}, wait=120)
        while not (new := {it["id"] for it in run("approvals")["approvals"]} - earlier):
            assert not asking.done(), asking.result()
            time.sleep(0.1)
        run("approvals", answer, new.pop())
        outcome = asking.result()
    assert "id" in outcome if answer == "approve" else "a person rejected it" in outcome["error"]
