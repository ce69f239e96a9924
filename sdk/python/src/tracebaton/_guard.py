"""Asks the control point for leave. Anything but its `allow` raises, so a call never goes ahead unasked."""

import asyncio
import json
import os
import time
import urllib.error
import urllib.request
from collections.abc import Generator
from typing import Any, Literal, NamedTuple

from opentelemetry import context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ._hashing import canonical
from ._run import place
from ._telemetry import present, settings

Action = Literal["call_tool", "call_model", "hand_off"]

_DEFAULT_URL = "http://127.0.0.1:4318"
_TIMEOUT_SECONDS, _POLL_SECONDS = 10.0, 1.0


class Ruling(NamedTuple):
    decision: Literal["allow", "deny", "needs_approval"]
    id: str
    policies: list[str]
    reason: str
    approval: str | None


class GuardError(RuntimeError):
    """The call must not be made. Raised as itself when no decision could be had."""


class Denied(GuardError):
    """The control point refused the call, or holds it for a person who has not yet approved it."""

    def __init__(self, ruling: Ruling) -> None:
        super().__init__(ruling.reason)
        self.ruling = ruling


def guard(
    resource: str, arguments: object = None, *, action: Action = "call_tool", wait: float = 0, key: str | None = None
) -> Ruling:
    """Returns if the current agent may make the call, and otherwise raises `GuardError`.

    Args:
        resource: The tool, the model or the receiving agent.
        arguments: An object with all that the call will act on. It is sent as it is, unmasked.
        wait: The most seconds to wait for a person, if the call needs approval.
        key: This agent's own key or token; by default the one given to `setup`.
    """
    steps = _ask(resource, arguments, action, wait, key)
    while not isinstance(step := next(steps), Ruling):
        time.sleep(step)
    return step


async def guard_async(
    resource: str, arguments: object = None, *, action: Action = "call_tool", wait: float = 0, key: str | None = None
) -> Ruling:
    """Like `guard`, without blocking the event loop."""
    steps = _ask(resource, arguments, action, wait, key)
    while not isinstance(step := await asyncio.to_thread(next, steps), Ruling):
        await asyncio.sleep(step)
    return step


def _ask(
    resource: str, arguments: object, action: Action, wait: float, key: str | None
) -> Generator[float | Ruling, None, None]:
    """Yields the seconds to pause for between requests, and at last the ruling that allows the call."""
    deadline, here = time.monotonic() + wait, place()
    authority, run = here.inherited, here.run
    key = key or settings.api_key or os.environ.get("TRACEBATON_API_KEY")
    headers = {"content-type": "application/json", **({"authorization": f"Bearer {key}"} if key else {})}
    TraceContextTextMapPropagator().inject(headers, here.anchor(context.get_current()))
    known = {"arguments": arguments, "actors": authority.actors, "scope": authority.scope}
    call = {
        "agent": run and run.name,
        "principal": authority.principal,
        "action": action,
        "resource": resource,
        "context": present({**known, "depth": run and run.depth}),
    }
    ruling = _decide(headers, call)
    while ruling.decision == "needs_approval" and (left := deadline - time.monotonic()) > 0:
        yield min(_POLL_SECONDS, left)
        if _request(headers, f"approvals/{ruling.approval}/state")["state"] != "pending":
            ruling = _decide(headers, {**call, "approval": ruling.approval})
    if ruling.decision != "allow":
        raise Denied(ruling)
    yield ruling


def _decide(headers: dict[str, str], call: dict[str, Any]) -> Ruling:
    answer = _request(headers, "decide", canonical(present(call)))
    return Ruling(*(answer.get(field) for field in Ruling._fields))


def _request(headers: dict[str, str], route: str, body: bytes | None = None) -> Any:
    url = (settings.url or os.environ.get("TRACEBATON_URL") or _DEFAULT_URL).rstrip("/")
    try:
        request = urllib.request.Request(f"{url}/api/v1/{route}", body, headers)
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        raise GuardError(
            f"the control point answered {error.code}: {error.read(1000).decode(errors='replace')}"
        ) from None
    except (OSError, ValueError) as error:
        raise GuardError(f"the control point gave no decision: {error}") from error
