"""The receiver's side of a handoff."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, cast, get_args

from opentelemetry import context, propagate, trace
from opentelemetry.context import Context

from . import _message
from ._authority import Scope
from ._hashing import HashForm, decoded, hex_digest, try_canonical
from ._message import ABSENT, Carrier, Terms
from ._run import AgentRun, is_sampled, place
from ._telemetry import Attributes

Schema = Mapping[str, Any] | type | Callable[[Any], object]
"""A JSON Schema, a Pydantic model, or a function that raises or returns False."""

_FORMS = get_args(HashForm)


class RejectedPayload(ValueError):
    """A strict receiver was given something other than what was sent, or than its schema allows."""


def receive(
    name: str,
    carrier: Carrier,
    payload: object = ABSENT,
    *,
    schema: Schema | None = None,
    strict: bool = False,
    scope: Scope | None = None,
    version: str | None = None,
    task_id: str | None = None,
    adopt: trace.Span | None = None,
) -> AgentRun:
    """Starts the run of the agent that a handoff reached, and checks what arrived.

    Args:
        carrier: The headers, or an envelope.
        payload: The parsed payload or its raw bytes; for a reference, the artifact. An envelope has its own.
        strict: Raises `RejectedPayload` for a wrong hash or schema, after recording it.
        scope: What this agent really holds. It can pass on only what it was also granted.
        task_id: The id that this side gave the task, if it is not the sender's.
        adopt: A framework's own span for this run, to add to instead of starting one.
    """
    headers, enclosed = _message.unpack(carrier)
    terms = Terms.read(headers.get(_message.CONTEXT))
    stated = headers.get(_message.HASH_FORM, "python-sorted" if _message.SHA256 in headers else "jcs").lower()
    form = cast("HashForm", stated if stated in _FORMS else "jcs")
    payload = decoded(enclosed if payload is ABSENT else payload, form)

    checks = {} if payload is ABSENT or stated != form else compare(headers, payload, form)
    valid = None if schema is None else _conforms(None if payload is ABSENT else payload, schema)
    parent, links = _position(headers, terms.shape)
    run = AgentRun(
        name,
        parent,
        terms.authority if terms.authority.workflow else place().inherited,
        version=version,
        scope=scope,
        task_id=task_id or terms.task_id,
        handoff_id=headers.get(_message.HANDOFF_ID),
        form=form,
        links=links,
        attributes={**checks, "handoff.schema_valid": valid},
        adopt=adopt,
    )
    run.payload = None if payload is ABSENT else payload
    run.verified, run.schema_valid = checks.get("handoff.payload_hash_match"), valid
    if strict and False in (run.verified, valid):
        problem = "is not what was sent" if run.verified is False else "does not match its schema"
        error = RejectedPayload(f"the payload that {name} received {problem}")
        run.state("rejected")
        run.end(error)
        raise error
    return run


def compare(headers: Mapping[str, str], payload: object, form: HashForm) -> Attributes:
    """The attributes that say what arrived. There are none if the sender gave no hash."""
    sent = headers.get(_message.SHA256)
    received = hex_digest(try_canonical(payload, form)) if sent else None
    if not sent or not received:
        return {}
    return {
        "handoff.hash_form": form,
        "handoff.received_payload_sha256": received,
        "handoff.payload_hash_match": received == sent.lower(),
    }


def _position(headers: Mapping[str, str], shape: str | None) -> tuple[Context, list[trace.Link]]:
    """The receiver's parent, and a link to the handoff where that is not the parent."""
    current = context.get_current()
    remote = propagate.extract(headers, current)
    here, sender = trace.get_current_span(current).get_span_context(), trace.get_current_span(remote).get_span_context()
    if here.span_id == sender.span_id and shape != "queue":
        return remote, []
    if shape == "queue":
        return trace.set_span_in_context(trace.INVALID_SPAN, remote), [trace.Link(sender)]
    # An instrumented server, or the loop around a switch, is already in the sender's trace.
    if here.trace_id == sender.trace_id and is_sampled(current):
        return trace.set_span_in_context(trace.get_current_span(current), remote), [trace.Link(sender)]
    return remote, []


def _conforms(payload: object, schema: Any) -> bool:
    if isinstance(schema, Mapping):
        import jsonschema
        import referencing

        # An empty registry, so that a `$ref` is never fetched.
        validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
        return bool(validator.is_valid(cast("Any", payload)))
    check = getattr(schema, "model_validate", schema)
    if inspect.isclass(check) or not callable(check):
        raise TypeError("schema must be a JSON Schema, a Pydantic model or a function")
    try:
        return check(payload) is not False
    except Exception:
        return False
