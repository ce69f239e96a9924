"""Agents and their principals, known by a real provider's tokens."""

import json
import os
import subprocess
import time

import pytest
import requests

AGENTS, USERS = "urn:tracebaton:agents", "urn:tracebaton:users"
CLIENTS = ["billing", "ledger", "amara", "brief"]
POLICIES = """
permit (principal == Agent::"billing", action, resource);
permit (principal, action, resource) when { context.principal == "user:amara" && context.scope.contains("pay") };
"""


@pytest.fixture(scope="module")
def issuer():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["node", os.environ["PROVIDER"]], text=True, **pipes) as provider:
        url = provider.stdout.readline().strip()
        machine = {
            "client_secret": "s",
            "grant_types": ["client_credentials"],
            "redirect_uris": [],
            "response_types": [],
        }
        print(
            json.dumps({"clients": [machine | {"client_id": name} for name in CLIENTS]}),
            file=provider.stdin,
            flush=True,
        )
        assert "ready\n" in iter(provider.stdout.readline, "")
        yield url
        provider.terminate()


@pytest.fixture(scope="module")
def server(serve, issuer, tmp_path_factory):
    policies = tmp_path_factory.mktemp("policies")
    (policies / "main.cedar").write_text(POLICIES)
    table = "[[control.issuer]]\nurl = '{}'\naudience = '{}'\nidentifies = '{}'\n"
    return serve(
        f"[control]\npolicies = '{policies}'\n"
        + table.format(issuer, AGENTS, "agents")
        + table.format(issuer, USERS, "users")
    )


def token(issuer, client, audience=AGENTS, scope=None):
    form = {"grant_type": "client_credentials", "resource": audience, "scope": scope}
    return requests.post(f"{issuer}/token", form, auth=(client, "s")).json()["access_token"]


def decide(server, bearer, **claims):
    call = {"action": "call_tool", "resource": "pay", **claims}
    answer = requests.post(
        f"{server.url}/api/v1/decide", json=call, headers={"authorization": f"Bearer {bearer}"}
    )
    return answer.json().get("decision", answer.status_code)


def exchange(server, actor, subject, **more):
    jwt = "urn:ietf:params:oauth:token-type:jwt"
    form = {"grant_type": "urn:ietf:params:oauth:grant-type:token-exchange", **more}
    form |= {
        "subject_token": subject,
        "subject_token_type": jwt,
        "actor_token": actor,
        "actor_token_type": jwt,
    }
    answer = requests.post(f"{server.url}/oauth/token", form).json()
    return answer.get("access_token") or answer["error"]


def test_an_agent_is_who_its_token_says(server, issuer):
    billing, ledger = token(issuer, "billing"), token(issuer, "ledger")
    assert [
        decide(server, billing),
        decide(server, ledger),
        decide(server, ledger, agent="billing"),
    ] == ["allow", "deny", "deny"]
    altered = ".".join([*billing.split(".")[:2], ledger.split(".")[2]])
    for refused in [
        altered,
        token(issuer, "billing", "urn:other"),
        token(issuer, "billing", USERS),
        "none",
    ]:
        assert decide(server, refused) == 401


def test_an_expired_token_is_refused(server, issuer):
    brief = token(issuer, "brief")
    time.sleep(2)
    assert decide(server, brief) == 401


def test_a_users_authority_passes_from_agent_to_agent(server, issuer):
    billing, ledger, amara = (
        token(issuer, "billing"),
        token(issuer, "ledger"),
        token(issuer, "amara", USERS, "pay read"),
    )
    assert exchange(server, billing, amara, audience="ledger", scope="admin") == "invalid_scope"
    assert exchange(server, amara, amara, audience="ledger") == "invalid_client"
    assert exchange(server, ledger, billing) == "invalid_request"
    for scope, decision in [("pay", "allow"), ("read", "deny")]:
        sent = exchange(server, billing, amara, audience="ledger", scope=scope)
        assert decide(server, exchange(server, ledger, sent)) == decision
