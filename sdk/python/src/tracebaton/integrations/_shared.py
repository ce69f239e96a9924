"""Handoffs inside a framework, where the sender's words travel in a conversation."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context

from .._authority import Scope
from .._handoff import Handoff, Shape
from .._message import ABSENT
from .._receive import compare
from .._run import AgentRun, place

Scopes = Mapping[str, Scope]
"""The scope that each agent is granted, by name. An agent left out gets its sender's."""


def start_run(
    name: str, parent: Context, scopes: Scopes | None, adopt: trace.Span | None = None, **defaults: Any
) -> AgentRun:
    """Starts an agent that the framework did not hand off to. `defaults` fill gaps in its authority."""
    outer, authority = place(parent)
    authority = authority._replace(**{key: value for key, value in defaults.items() if not getattr(authority, key)})
    if outer is None or outer.name != name:
        return AgentRun(name, parent, authority, scope=(scopes or {}).get(name), adopt=adopt)
    # The application has already started this agent, as `receive` does, so this is not another hop.
    authority = authority._replace(actors=authority.actors[:-1], depth=outer.depth)
    return AgentRun(name, parent, authority, version=outer.version, task_id=outer.task_id, adopt=adopt)


def hand_over(sender: AgentRun, receiver: str, payload: object, shape: Shape, scopes: Scopes | None) -> Handoff:
    # The table states each grant outright, and a framework's callback is no place to raise.
    scope = (scopes or {}).get(receiver)
    return Handoff(receiver, payload or ABSENT, shape=shape, scope=scope, widen=True, sender=sender)


def arrived(run: AgentRun, handoff: Handoff, payload: object) -> None:
    """Records what reached a run that had to start before that was known."""
    checks = compare(handoff.headers, payload, "jcs")
    run.span.set_attributes(checks)
    run.payload, run.verified = payload, checks.get("handoff.payload_hash_match")


def quotes(texts: Iterable[str], words: str) -> bool:
    """Whether `words` reached a prompt whole. Frameworks frame them, sometimes as a JSON string."""
    spellings = {words, json.dumps(words)[1:-1], json.dumps(words, ensure_ascii=False)[1:-1]}
    return bool(words) and any(spelling in text for text in texts for spelling in spellings)
