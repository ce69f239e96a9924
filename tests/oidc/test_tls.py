"""Keys over TLS, from the stock exporters and the command line."""

import socket
import subprocess
from urllib.parse import urlsplit

import grpc
import pytest
import requests
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
from opentelemetry.exporter.otlp.proto.grpc.exporter import logger as grpc_logger
from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult


@pytest.fixture(scope="module")
def server(serve, tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for options in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        f"-subj /CN=server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key {leaf}",
    ]:
        command = f"{new} {options}".split()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    tls = f"[tls]\ncertificate = '{folder}/cert.pem'\nkey = '{folder}/key.pem'"
    server = serve(tls)
    server.authority = server.env["SSL_CERT_FILE"] = folder / "ca.pem"
    server.keys = {
        role: server.run("keys", "create", "--role", role, "--data", "data")["key"]
        for role in ("ingest", "viewer")
    }
    server.env["TRACEBATON_API_KEY"] = server.keys["viewer"]
    return server


def exporter(server, transport, headers):
    if transport == "http":
        url, authority = f"{server.url}/v1/traces", str(server.authority)
        return over_http.OTLPSpanExporter(url, authority, headers=headers)
    trust = grpc.ssl_channel_credentials(server.authority.read_bytes())
    return over_grpc.OTLPSpanExporter(server.grpc_url, credentials=trust, headers=headers)


@pytest.mark.parametrize(
    ("transport", "role", "complaint"),
    [
        ("http", "ingest", None),
        ("http", "viewer", "403"),
        ("http", None, "401"),
        ("grpc", "ingest", None),
        ("grpc", "viewer", "PERMISSION_DENIED"),
        ("grpc", None, "UNAUTHENTICATED"),
    ],
)
def test_only_an_ingest_key_delivers(server, caplog, monkeypatch, transport, role, complaint):
    # This variable outranks the exporter's own setting, and the filter hides repeats.
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(server.authority))
    monkeypatch.setattr(grpc_logger, "filters", [])
    span = TracerProvider().get_tracer("test").start_span("work")
    # Large enough that a refusal could come while it is still being sent.
    span.set_attribute("padding", "x " * 1_000_000)
    span.end()
    headers = {"authorization": f"Bearer {server.keys[role]}"} if role else {}
    result = exporter(server, transport, headers).export([span])
    stored = [it["id"] for it in server.run("list")["workflows"]]
    assert (result == SpanExportResult.SUCCESS) == (complaint is None)
    assert (f"{span.context.trace_id:032x}" in stored) == (complaint is None)
    assert (complaint or "") in caplog.text


def test_a_silent_client_holds_up_nobody_and_cookies_are_secure(server):
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)):
        headers = {"authorization": f"Bearer {server.keys['viewer']}"}
        url = f"{server.url}/auth/session"
        answer = requests.post(url, headers=headers, verify=server.authority, timeout=8)
    assert "; Secure" in answer.headers["set-cookie"]


def test_a_handshake_that_stalls_is_given_up(server, serve):
    impatient = serve("client_timeout = '1s'\n" + (server.folder / "config.toml").read_text())
    with socket.create_connection(("127.0.0.1", urlsplit(impatient.url).port), 60) as client:
        client.sendall(b"\x16\x03\x01")
        assert client.recv(1) == b""


def test_plain_http_is_not_served(server):
    with pytest.raises(requests.ConnectionError):
        requests.get(server.url.replace("https", "http") + "/healthz")
