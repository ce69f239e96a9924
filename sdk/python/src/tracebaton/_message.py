"""What travels with a payload: headers, or an envelope that holds both."""

import base64
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ._authority import Authority
from ._hashing import BYTES

Carrier = Mapping[Any, Any] | Iterable[tuple[Any, Any]] | str | bytes
"""Headers as a mapping or as pairs, or an envelope, as JSON or parsed."""

ABSENT: Any = object()
SHA256, HASH_FORM, HANDOFF_ID, CONTEXT = "x-payload-sha256", "x-payload-hash-form", "x-handoff-id", "x-handoff-context"

_compact = json.JSONEncoder(separators=(",", ":")).encode


class Terms(NamedTuple):
    """The `x-handoff-context` header: a JSON object in ASCII."""

    authority: Authority
    shape: str | None = None
    task_id: str | None = None
    ref: str | None = None

    def write(self) -> str:
        members = zip((*Authority._fields, *self._fields[1:]), (*self.authority, *self[1:]), strict=True)
        return _compact({key: value for key, value in members if value is not None})

    @classmethod
    def read(cls, header: str | None) -> "Terms":
        """Keeps whatever is well formed: a damaged header must not stop the work."""
        try:
            members = json.loads(header or "{}")
        except (ValueError, RecursionError):
            members = None
        get = members.get if isinstance(members, dict) else {}.get
        depth = get("depth")
        authority = Authority(
            _text(get("workflow")),
            _text(get("principal")),
            _texts(get("scope")),
            _texts(get("actors")) or (),
            depth if type(depth) is int and 0 <= depth < 2**31 else 0,
        )
        return cls(authority, _text(get("shape")), _text(get("task_id")), _text(get("ref")))


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _texts(value: object) -> tuple[str, ...] | None:
    return tuple(item for item in value if isinstance(item, str)) if isinstance(value, list) else None


def seal(headers: Mapping[str, str], body: bytes | None) -> str:
    if body is None:
        return _compact({"headers": headers})
    payload = f'"{base64.b64encode(body).decode()}"' if headers[HASH_FORM] == "bytes" else body.decode()
    return f'{{"headers":{_compact(headers)},"payload":{payload}}}'


def unpack(carrier: Any) -> tuple[dict[str, str], Any]:
    """The headers, with lower-case names, and the payload if the carrier is an envelope."""
    if isinstance(carrier, (str, *BYTES)):
        try:
            carrier = json.loads(carrier.removeprefix("\ufeff") if isinstance(carrier, str) else bytes(carrier))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"a handoff envelope must be JSON: {error}") from None
        if not _is_envelope(carrier):
            raise ValueError('a handoff envelope must be a JSON object with "headers"')
    elif not _is_envelope(carrier):
        return _headers(carrier), ABSENT
    headers, payload = _headers(carrier["headers"]), carrier.get("payload", ABSENT)
    if headers.get(HASH_FORM) == "bytes" and isinstance(payload, str):
        try:
            payload = base64.b64decode(payload, validate=True)
        except ValueError:
            pass  # Damaged on the way, which its hash will show.
    return headers, payload


def _is_envelope(carrier: object) -> bool:
    return isinstance(carrier, dict) and isinstance(carrier.get("headers"), dict)


def _headers(carrier: Any) -> dict[str, str]:
    # ASGI, Kafka and gRPC give pairs, and some give them as bytes.
    return {
        (name.decode("latin-1") if isinstance(name, bytes) else str(name)).lower(): (
            value.decode("latin-1") if isinstance(value, bytes) else value
        )
        for name, value in (carrier.items() if hasattr(carrier, "items") else carrier or ())
        if isinstance(value, (str, bytes))
    }


def payload_ref(carrier: Carrier) -> str | None:
    """Where the sender says the artifact is, if it was handed over by reference."""
    return Terms.read(unpack(carrier)[0].get(CONTEXT)).ref
