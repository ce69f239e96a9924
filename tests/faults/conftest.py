"""A server that can be given faults, and that knows what it has acknowledged."""

import hashlib
import itertools
import json
import os
import time
import urllib.error
import urllib.request

import pytest

SPANS = 20


def eventually(outcome):
    """Waits for background work. The limit only keeps a failure from hanging."""
    for _ in range(1200):
        if outcome():
            return
        time.sleep(0.05)
    raise AssertionError("gave up waiting")


def digits(*seed):
    return hashlib.sha256(repr(seed).encode()).hexdigest()


class Subject:
    def __init__(self, server):
        self.server, self.data = server, server.folder / "data"
        self.acknowledged, self.numbers = {}, itertools.count()

    def set(self, fault, value):
        staged = self.server.folder / "staged"
        staged.write_text(str(value))
        staged.rename(self.server.folder / fault)

    def request(self, path, body=None):
        body = None if body is None else json.dumps(body).encode()
        headers = {"content-type": "application/json"}
        try:
            request = urllib.request.Request(self.server.url + path, body, headers)
            with urllib.request.urlopen(request, timeout=120) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def api(self, path, body=None):
        status, text = self.request(f"/api/v1/{path}", body)
        assert status == 200, text
        return json.loads(text)

    def maintain(self):
        return self.api("maintain", {})

    def send(self, words=2):
        """Sends a new trace, which is then `last`, and returns the answer."""
        number = next(self.numbers)
        self.last = digits(number)[:32]
        spans = [
            {
                "traceId": self.last,
                "spanId": digits(number, span)[:16],
                "name": f"step-{number}",
                "startTimeUnixNano": str(10**18 + 1000 * span),
                "endTimeUnixNano": str(10**18 + 1000 * span + 500),
                "attributes": [
                    {"key": key, "value": {"stringValue": f"every x{digits(number, span, key)}"}}
                    for key in ["input.value", *(f"label.{word}" for word in range(words))]
                ],
            }
            for span in range(SPANS)
        ]
        answer = self.request("/v1/traces", {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
        if answer[0] == 200:
            self.acknowledged[self.last] = spans
        return answer

    def keep(self):
        status, text = self.send()
        assert status == 200, text
        return self.last

    def read(self, trace):
        """The status and text of an answer that, if it is a success, must be the trace as sent."""
        status, text = self.request(f"/api/v1/traces/{trace}")
        if status == 200:
            scopes = [
                it for group in json.loads(text)["resourceSpans"] for it in group["scopeSpans"]
            ]
            sent = self.acknowledged[trace]
            spans = [{key: it.get(key) for key in sent[0]} for s in scopes for it in s["spans"]]
            assert spans == sent
        return status, text

    def assert_nothing_is_lost(self):
        for trace in self.acknowledged:
            status, text = self.read(trace)
            assert status == 200, text

    def assert_recovers(self):
        """It takes and seals records again, and has all of them, also after a crash."""
        eventually(lambda: self.send()[0] == 200)
        assert self.maintain()["pending"] == 0
        self.assert_nothing_is_lost()
        self.server.restart()
        self.assert_nothing_is_lost()
        self.maintain()
        self.server.run("verify", "--data", "data")

    def logged(self, text):
        eventually(lambda: any(text in line for line in self.server.log))


@pytest.fixture
def subject(serve):
    def start(config="seal_after = '1h'", **options):
        return Subject(serve(config, LD_PRELOAD=os.environ["FAULTS_LIBRARY"], **options))

    return start
