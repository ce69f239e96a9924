"""Tokens, as a standard OAuth client gets them and an independent library verifies them."""

import hashlib

import jwt
import pytest
import requests
from authlib.integrations.requests_client import OAuth2Session, OAuthError

GRANT = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"
PAYLOAD = hashlib.sha256(b"figures").hexdigest()


@pytest.fixture(scope="module")
def server(serve, tmp_path_factory):
    policies = tmp_path_factory.mktemp("policies")
    (policies / "all.cedar").write_text("permit (principal, action, resource);")
    server = serve(f"[control]\npolicies = '{policies}'")
    server.metadata = requests.get(f"{server.url}/.well-known/oauth-authorization-server").json()
    return server


def key(server, *flags):
    return server.run("keys", "create", "--data", "data", "--role", "agent", "--agent", *flags)[
        "key"
    ]


def exchange(server, secret, subject, method="client_secret_basic", **more):
    client = OAuth2Session("any", secret, token_endpoint_auth_method=method)
    form = {"subject_token": subject, "subject_token_type": ACCESS_TOKEN, **more}
    return client.fetch_token(server.metadata["token_endpoint"], grant_type=GRANT, **form)


def verify(server, token, audience):
    public = jwt.PyJWKClient(server.metadata["jwks_uri"]).get_signing_key_from_jwt(token)
    return jwt.decode(token, public, ["EdDSA"], audience=audience, issuer=server.url)


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_token_names_the_chain_and_the_payload(server, method):
    intake = key(server, "intake", "--principal", "user:amara", "--scope", "read:* write:notes")
    extraction = key(server, "extraction")
    first = exchange(server, intake, intake, method, audience="extraction", scope="read:*")
    assert (first["issued_token_type"], first["token_type"], first["expires_in"]) == (
        ACCESS_TOKEN,
        "Bearer",
        900,
    )
    onward = {"audience": "compliance", "scope": "read:figures", "payload_sha256": PAYLOAD}
    token = exchange(server, extraction, first["access_token"], method, **onward)["access_token"]

    claims = verify(server, token, "compliance")
    assert claims["act"] == {"sub": "extraction", "act": {"sub": "intake"}}
    assert (claims["sub"], claims["scope"], claims["payload_sha256"]) == (
        "user:amara",
        "read:figures",
        PAYLOAD,
    )
    assert claims["exp"] == verify(server, first["access_token"], "extraction")["exp"]
    with pytest.raises(jwt.InvalidAudienceError):
        verify(server, token, "extraction")
    with pytest.raises(OAuthError, match="invalid_scope"):
        exchange(
            server,
            extraction,
            first["access_token"],
            method,
            audience="compliance",
            scope="write:notes",
        )


def test_an_unsigned_token_and_one_signed_with_the_public_key_are_refused(server):
    own = key(server, "clerk", "--scope", "read")
    token = exchange(server, own, own)["access_token"]
    claims, header = (
        verify(server, token, "tracebaton"),
        {"kid": jwt.get_unverified_header(token)["kid"]},
    )
    public = jwt.utils.base64url_decode(
        requests.get(server.metadata["jwks_uri"]).json()["keys"][0]["x"]
    )
    call = {"action": "call_tool", "resource": "read"}
    for bearer, status in [
        (token, 200),
        (jwt.encode(claims, None, "none", header), 401),
        (jwt.encode(claims, public, "HS256", header), 401),
    ]:
        answer = requests.post(
            f"{server.url}/api/v1/decide", json=call, headers={"authorization": f"Bearer {bearer}"}
        )
        assert answer.status_code == status
