"""Signing in through a real provider, as a browser would."""

import json
import os
import re
import subprocess
import time
from urllib.parse import urljoin

import pytest
import requests

SECRET = "s3cret +/%&="
GROUPS = """
[[oidc.group]]
name = "support"
role = "viewer"

[[oidc.group]]
name = "lending-risk"
role = "investigator"
project = "lending"

[[oidc.group]]
name = "platform"
role = "admin"
"""


def user(email, *groups, verified=True):
    claims = {"email": email, "email_verified": verified}
    return claims | {"groups": groups, "realm": {"roles": groups}}


USERS = {
    "u1": user("ines@example.com", "support", "lending-risk", "canteen"),
    "u2": user("tomas@example.com", "platform"),
    "u3": user("mei@example.com", "canteen"),
    "u4": user("tomas@example.com", "support", verified=False),
}


@pytest.fixture(scope="module")
def deploy(serve):
    providers = []

    def start(config=f"client_secret = '{SECRET}'", client=None, extra="", **settings):
        provider = subprocess.Popen(
            ["node", os.environ["PROVIDER"]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        providers.append(provider)
        issuer = provider.stdout.readline().strip()
        oidc = f"[oidc]\nissuer = '{issuer}'\nclient_id = 'traces'\n{config}"
        server = serve(f"{extra}\n{oidc}\n{GROUPS}")
        own = {"client_id": "traces", "client_secret": SECRET}
        own["redirect_uris"] = [f"{server.url}/auth/callback"]
        settings |= {"users": USERS, "clients": [own | (client or {})]}
        print(json.dumps(settings), file=provider.stdin, flush=True)
        assert "ready\n" in iter(provider.stdout.readline, "")
        return server

    yield start
    for provider in providers:
        provider.terminate()
        provider.communicate()


@pytest.fixture(scope="module")
def server(deploy):
    return deploy()


class Browser(requests.Session):
    def __init__(self, server):
        super().__init__()
        self.base, self.trust_env = server.url, False

    def request(self, method, url, **options):
        return super().request(method, urljoin(self.base, url), **options)

    def authorise(self, login, to="/"):
        """Fills in the provider's forms, and returns where it sends the browser."""
        page = self.get("/auth/login", params={"next": to}, allow_redirects=False)
        while "/auth/callback" not in page.headers.get("location", "").split("?")[0]:
            if page.is_redirect:
                url = urljoin(page.url, page.headers["location"])
                page = self.get(url, allow_redirects=False)
            else:
                prompt = re.search(r'name="prompt" value="(\w+)"', page.text)[1]
                form = {"prompt": prompt, "login": login, "password": "any"}
                page = self.post(page.url, data=form, allow_redirects=False)
        return page.headers["location"]

    def sign_in(self, login, to="/"):
        return self.get(self.authorise(login, to), allow_redirects=False)

    def status(self, path, project=None):
        return self.get(path, headers={"x-tracebaton-project": project}).status_code


def test_groups_become_roles_in_their_projects(server):
    browser = Browser(server)
    assert browser.status("/api/v1/workflows") == 401
    assert browser.get("/auth/session").json()["oidc"]

    arrival = browser.sign_in("u1", to="/workflows/1?tab=steps")
    assert arrival.headers["location"] == "/workflows/1?tab=steps"
    session = browser.get("/auth/session").json()
    assert session["actor"] == "user:ines@example.com"
    assert session["permissions"] == ["read"]
    lending = browser.get("/auth/session", headers={"x-tracebaton-project": "lending"})
    assert "see_content" in lending.json()["permissions"]
    projects = [None, "lending", "other"]
    statuses = [browser.status("/api/v1/workflows", it) for it in projects]
    assert statuses == [200, 200, 403]
    assert browser.status("/api/v1/keys") == 403


def test_signing_out_ends_the_session_on_the_server(server):
    browser = Browser(server)
    browser.sign_in("u1")
    copied = {"tracebaton_session": browser.cookies["tracebaton_session"]}
    assert Browser(server).get("/api/v1/stats", cookies=copied).ok
    browser.delete("/auth/session")
    assert Browser(server).get("/api/v1/stats", cookies=copied).status_code == 401


def test_someone_in_no_group_is_refused_and_logged(server):
    stranger, admin = Browser(server), Browser(server)
    assert stranger.sign_in("u3").status_code == 403
    assert stranger.status("/api/v1/stats") == 401
    admin.sign_in("u2")
    audit = admin.get("/api/v1/audit", params={"actor": "user:mei@example.com"})
    [entry] = audit.json()["entries"]
    assert (entry["action"], entry["status"]) == ("session.start", 403)


def test_an_unverified_address_is_not_a_name(server):
    browser = Browser(server)
    browser.sign_in("u4")
    assert browser.get("/auth/session").json()["actor"] == "user:u4"


def test_an_admin_makes_keys_but_another_site_cannot_have_them_do_it(server):
    admin = Browser(server)
    admin.sign_in("u2")
    for origin, status in [(server.url, 201), ("https://elsewhere.example", 403)]:
        headers = {"origin": origin}
        made = admin.post("/api/v1/keys", json={"role": "ingest"}, headers=headers)
        assert made.status_code == status


def test_a_code_works_once_and_only_in_the_browser_that_asked(server):
    browser, other = Browser(server), Browser(server)
    callback = browser.authorise("u2")
    assert other.get(callback).status_code == 400
    # With its own state, the other browser still lacks the code's PKCE verifier.
    state = re.search(r"state=[^&]+", other.authorise("u3"))[0]
    assert not other.get(re.sub(r"state=[^&]+", state, callback)).ok
    assert other.status("/api/v1/stats") == 401

    callback, attempt = browser.authorise("u2"), browser.cookies.copy()
    assert browser.get(callback, allow_redirects=False).status_code == 303
    assert not Browser(server).get(callback, cookies=attempt).ok


@pytest.mark.parametrize(
    "to", ["//x.example", "/\\x.example", "https://x.example", "/\t/x.example"]
)
def test_sign_in_leads_only_to_this_server(server, to):
    assert Browser(server).sign_in("u1", to).headers["location"] == "/"


@pytest.mark.parametrize(
    "setup",
    [
        pytest.param(
            {
                "config": "groups_claim = 'realm.roles'",
                "client": {
                    "token_endpoint_auth_method": "none",
                    "id_token_signed_response_alg": "ES256",
                },
                "conformIdTokenClaims": False,
                "features": {"userinfo": {"enabled": False}},
            },
            id="public client, ES256, nested groups in the ID token",
        ),
        pytest.param(
            {
                "client": {"token_endpoint_auth_method": "client_secret_post"},
                "clientAuthMethods": ["client_secret_post"],
            },
            id="secret in the body",
        ),
    ],
)
def test_other_kinds_of_provider(deploy, setup):
    browser = Browser(deploy(**setup))
    browser.sign_in("u2")
    assert browser.status("/api/v1/keys") == 200


def test_a_wrong_client_secret_is_explained(deploy):
    answer = Browser(deploy("client_secret = 'wrong'")).sign_in("u2")
    assert answer.status_code == 502
    assert "invalid_client" in answer.json()["detail"]


def test_a_session_expires(deploy):
    browser = Browser(deploy(extra="session_lifetime = '1ms'"))
    cookie = browser.sign_in("u2").headers["set-cookie"].split(";")[0]
    assert cookie.startswith("tracebaton_session=tbs_")
    time.sleep(0.01)
    assert browser.get("/api/v1/stats", headers={"cookie": cookie}).status_code == 401
