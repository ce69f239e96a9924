"""Encoded requests, copied under new ids at little more than the cost of copying their bytes."""

import re

MARK_SIZE = 6
# Each match ends at the end of the part of an id that a copy replaces.
IDS = [
    rb"(?s)\x0a\x10.{16}(?=\x12\x08)",  # the trace id of a span or a link
    rb"(?s)\x4a\x10.{16}(?=\x52\x08)",  # that of a log record
    rb"[0-9a-f][0-9a-f]{31}(?![0-9a-f])",
    rb"-[0-9a-f]{4}-[0-9a-f]{12}",
    rb"_[0-9a-f]{16}",
    rb'workflow\.id(?:\x12.\x0a.|","value":\{"stringValue":")[\w-]{6}',
]


def mark(copy: int) -> bytes:
    """Scattered, so that copies do not reach an index in its order."""
    return b"%06x" % (copy * 0x9E3779 % 16**MARK_SIZE)


def trace_id(original: str, copy: int) -> str:
    """What a trace's id is in a copy of protobuf requests."""
    return original[: -2 * MARK_SIZE] + mark(copy).hex()


class Template:
    def __init__(self, body: bytes) -> None:
        ends = sorted({match.end() for pattern in IDS for match in re.finditer(pattern, body)})
        stops = [*(end - MARK_SIZE for end in ends), len(body)]
        self._pieces = [body[start:stop] for start, stop in zip([0, *ends], stops, strict=True)]

    def copy(self, number: int) -> bytes:
        return mark(number).join(self._pieces)
