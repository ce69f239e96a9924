"""The sender's side of a handoff."""

import os
from typing import Literal, TypeVar, get_args

from opentelemetry import context, propagate
from opentelemetry.trace import SpanKind

from . import _message
from ._authority import Authority, Scope, ScopeError, beyond, names
from ._hashing import canonical, form_of, hex_digest, try_canonical, try_sha256
from ._message import ABSENT, Terms
from ._run import AgentRun, Place, place
from ._telemetry import OpenSpan, captured, log_event, masked, present, tracer

Shape = Literal["delegation", "switch", "remote", "queue", "tool"]
R = TypeVar("R")

_SHAPES = get_args(Shape)
_SPAN_KINDS = {"remote": SpanKind.CLIENT, "queue": SpanKind.PRODUCER}


def _new_id() -> str:
    return os.urandom(16).hex()


class Handoff(OpenSpan):
    """Hands `payload` from the current agent to `receiver`. Send it inside the `with` block."""

    headers: dict[str, str]
    """To send with the payload."""

    def __init__(
        self,
        receiver: str,
        payload: object = ABSENT,
        *,
        shape: Shape = "delegation",
        scope: Scope | None = None,
        widen: bool = False,
        tools: Scope | None = None,
        data: Scope | None = None,
        ref: str | None = None,
        summary_of: object = None,
        retry_of: "Handoff | None" = None,
        task_id: str | None = None,
        context_id: str | None = None,
        receiver_version: str | None = None,
        external: bool = False,
        sender: AgentRun | None = None,
    ) -> None:
        """
        Args:
            scope: What the receiver may do; by default, what the sender may.
            widen: Allows a scope beyond the sender's, which otherwise raises `ScopeError`.
            tools: The tools that the receiver may use.
            data: The data that the receiver may use.
            ref: Where the application stored `payload`. Only this and the hash travel.
            summary_of: The output that `payload` deliberately summarises.
            retry_of: The attempt that this one repeats.
            task_id: By default the handoff's own id. Empty if the receiver will choose one.
            external: Keeps the principal, scope and actors out of the headers.
            sender: The run that hands off, if it is not the current one.
        """
        parent = sender.context if sender else context.get_current()
        here = place(parent)
        if here.run is None:
            raise RuntimeError("hand_off needs a sender: call it inside tracebaton.agent() or tracebaton.receive()")
        if shape not in _SHAPES:
            raise ValueError(f"unknown shape {shape!r}: use one of {', '.join(_SHAPES)}")
        run, granted = here.run, here.run.scope if scope is None else names(scope)
        if granted and scope is not None and not widen and (excess := beyond(granted, run.scope)):
            raise ScopeError(f"{run.name} does not hold {' '.join(excess)}; pass widen=True to grant it anyway")

        self.id: str = retry_of.id if retry_of else _new_id()
        self.attempt: int = retry_of.attempt + 1 if retry_of else 1
        self.task_id: str = (retry_of.task_id if retry_of else self.id) if task_id is None else task_id
        self._payload, self._form, self._by_reference = payload, form_of(payload), ref is not None
        self._body = None if payload is ABSENT else try_canonical(payload, self._form)
        digest = hex_digest(self._body)
        grant = place(run.context).inherited
        attributes = present(
            {
                "workflow.id": run.workflow_id,
                "handoff.id": self.id,
                "handoff.task_id": self.task_id or None,
                "handoff.context_id": context_id,
                "handoff.sender": run.name,
                "handoff.sender_version": run.version,
                "handoff.receiver": receiver,
                "handoff.receiver_version": receiver_version,
                "handoff.shape": shape,
                "handoff.attempt": self.attempt if retry_of else None,
                "handoff.principal": masked(run.principal),
                "handoff.actors": grant.actors,
                "handoff.scope": granted,
                "handoff.tools": names(tools),
                "handoff.data": names(data),
                "handoff.hash_form": self._form,
                "handoff.payload_sha256": digest,
                "handoff.payload_size": None if self._body is None else len(self._body),
                "handoff.payload_ref": masked(ref),
                "handoff.payload": None if self._body is None else captured(payload),
                "handoff.derived_from_sha256": None if summary_of is None else try_sha256(summary_of, self._form),
            }
        )
        kind = _SPAN_KINDS.get(shape, SpanKind.INTERNAL)
        self.span = tracer.start_span("agent.handoff", here.anchor(parent), kind, attributes)
        grant = _onward(grant._replace(scope=granted), receiver, shape)
        self.context = Place(run, grant).within(self.span, parent)
        # A span is exported when it ends, and a hop that hangs or crashes never does.
        log_event("agent.handoff", self.context, attributes)

        told = Authority(grant.workflow, depth=grant.depth) if external else grant
        self.headers = {
            _message.HANDOFF_ID: self.id,
            _message.HASH_FORM: self._form,
            _message.CONTEXT: Terms(told, shape, self.task_id or None, ref).write(),
        }
        if digest:
            self.headers[_message.SHA256] = digest
        propagate.inject(self.headers, self.context)

    @property
    def body(self) -> bytes:
        """The bytes that were hashed, ready to send. Raises `ValueError` if the payload has no JSON form."""
        return canonical(self._payload) if self._body is None else self._body

    def envelope(self) -> str:
        """Headers and payload as one JSON text, for a transport with no headers."""
        return _message.seal(self.headers, None if self._by_reference or self._payload is ABSENT else self.body)

    def result(self, value: R) -> R:
        """Records the hash of the answer that came back, and returns the answer."""
        if digest := try_sha256(value, self._form):
            self.span.set_attribute("handoff.received_result_sha256", digest)
        return value


def _onward(grant: Authority, receiver: str, shape: Shape) -> Authority:
    """Going back to an agent that is not waiting returns to its depth, so the chain stays short."""
    if shape not in ("switch", "queue") or receiver not in grant.actors:
        return grant
    kept = grant.actors.index(receiver)
    return grant._replace(actors=grant.actors[:kept], depth=max(grant.depth - len(grant.actors) + kept, 0))


hand_off = Handoff
