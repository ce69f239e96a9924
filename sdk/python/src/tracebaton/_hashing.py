"""The bytes that a payload's hash is taken over."""

import base64
import dataclasses
import datetime
import decimal
import enum
import functools
import json
import logging
import math
import pathlib
import uuid
from collections.abc import Callable, Mapping, Sequence, Set
from hashlib import sha256
from json.encoder import encode_basestring as _quoted
from typing import Any, Literal

HashForm = Literal["jcs", "bytes", "python-sorted"]
BYTES = (bytes, bytearray, memoryview)

_log = logging.getLogger("tracebaton")


def payload_sha256(payload: object, form: HashForm | None = None) -> str:
    """The SHA-256, in hex, of `canonical(payload, form)`."""
    return sha256(canonical(payload, form)).hexdigest()


def canonical(payload: object, form: HashForm | None = None) -> bytes:
    """Bytes as they are, and anything else as RFC 8785 JSON, unless `form` says otherwise.

    Integers beyond 2^53, which the RFC leaves out, keep every digit. Raises `ValueError` for what
    JSON cannot hold: NaN, a lone surrogate, a cycle, an object of unknown type.
    """
    try:
        match form or form_of(payload):
            case "bytes" if isinstance(payload, BYTES):
                return bytes(payload)
            case "bytes" if isinstance(payload, str):
                return payload.encode()
            case "jcs" | "bytes":
                return _jcs(payload).encode()
            case "python-sorted":
                return json.dumps(payload, sort_keys=True, separators=(",", ":"), default=_plain).encode()
            case _:
                raise ValueError(f"unknown hash form {form!r}: use jcs, bytes or python-sorted")
    except RecursionError:
        raise ValueError("the payload contains itself or is nested too deeply") from None
    except UnicodeEncodeError:
        raise ValueError("the payload holds a lone surrogate") from None
    except TypeError as error:
        raise ValueError(str(error)) from None


def form_of(payload: object) -> HashForm:
    return "bytes" if isinstance(payload, BYTES) else "jcs"


def decoded(payload: object, form: HashForm) -> Any:
    """The value in a raw JSON body. A body that is not JSON stays as it is."""
    if form != "bytes" and isinstance(payload, BYTES):
        try:
            return json.loads(bytes(payload))
        except (ValueError, RecursionError):
            pass
    return payload


def try_canonical(payload: object, form: HashForm) -> bytes | None:
    """Telemetry must not fail the application, so a payload with no hash goes unverified."""
    try:
        return canonical(payload, "bytes" if isinstance(payload, BYTES) else form)
    except ValueError as error:
        _log.warning("a payload was not hashed and will show as unverified: %s", error)
        return None


def hex_digest(body: bytes | None) -> str | None:
    return None if body is None else sha256(body).hexdigest()


def try_sha256(payload: object, form: HashForm) -> str | None:
    return hex_digest(try_canonical(decoded(payload, form), form))


def _jcs(value: object) -> str:
    return _writer(type(value), _other)(value)


def _other(value: object) -> str:
    return _jcs(_plain(value))


def _array(items: list[Any]) -> str:
    return f"[{','.join([_writer(type(item), _other)(item) for item in items])}]"


def _object(members: dict[Any, Any]) -> str:
    try:
        layout = (_remembered_layout if len(members) <= 32 else _layout)(tuple(members))
    except TypeError:
        return _object({_key(key): value for key, value in members.items()})
    text = ""
    for key, opening in layout:
        value = members[key]
        text += opening + _writer(type(value), _other)(value)
    return text + "}" if text else "{}"


def _layout(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """The keys in order, each with the text before its value. Raises `TypeError` unless all are strings."""
    ordered = sorted(keys, key=None if "".join(keys).isascii() else lambda key: key.encode("utf-16be"))
    return [(key, f"{',' if index else '{'}{_quoted(key)}:") for index, key in enumerate(ordered)]


# Records of one kind have the same keys, within a payload and from one to the next.
_remembered_layout = functools.lru_cache(256)(_layout)


def _key(key: object) -> str:
    """Spells a key as `json.dumps` would send it."""
    if isinstance(key, str):
        return key
    return json.dumps(key) if key is None or isinstance(key, int | float) else _key(_plain(key))


def _number(value: float) -> str:
    """ECMAScript's spelling. Python picks the same digits and switches to exponents elsewhere."""
    text = repr(value)
    if "e" not in text and "n" not in text:
        return text.removesuffix(".0") if value else "0"
    if not math.isfinite(value):
        raise ValueError(f"{value} is not a JSON number")
    mantissa, _, exponent = text.partition("e")
    return f"{decimal.Decimal(text):f}" if -7 < int(exponent) < 21 else f"{mantissa}e{int(exponent):+}"


def _plain(value: Any) -> object:
    """One step from an ordinary object towards the JSON that stands for it."""
    match value:
        case enum.Enum():
            return value.value
        case _ if callable(getattr(value, "model_dump", None)):
            return value.model_dump(mode="json")
        case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        case datetime.date() | datetime.time():
            return value.isoformat()
        case str() | decimal.Decimal() | uuid.UUID() | pathlib.PurePath():
            return str(value)
        case int():
            return int(value)
        case float():
            return float(value)
        case bytes() | bytearray() | memoryview():
            return base64.b64encode(value).decode()
        case Mapping():
            return dict(value)
        case Sequence():
            return list(value)
        case Set():
            return sorted(value, key=_jcs)
    raise TypeError(f"{type(value).__name__} has no JSON form")


# By exact type, so that most values are written without a call into Python.
_WRITERS: dict[type, Callable[[Any], str]] = {
    str: _quoted,
    int: repr,
    float: _number,
    bool: ("false", "true").__getitem__,
    type(None): lambda _: "null",
    list: _array,
    dict: _object,
}
_writer = _WRITERS.get
