"""Verifies an evidence bundle as docs/evidence-format.md specifies, without tracebaton.

pip install blake3 cryptography rfc8785
python verify_bundle.py BUNDLE.zip KEY
"""

import json
import os.path
import struct
import sys
from base64 import b64decode
from hashlib import sha256
from typing import Any
from zipfile import ZipFile

import rfc8785
from blake3 import blake3
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

Json = dict[str, Any]
ABSENT = {f"[content {why}]" for why in ("hidden", "expired", "erased", "not stored")}


def require(holds: bool, failure: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {failure}")


def open_checkpoint(note: str, key: str) -> tuple[int, bytes]:
    name, key_id, encoded = key.split("+", 2)
    text, signatures = note.rsplit("\n\n", 1)
    ours = [b64decode(it.split()[2]) for it in signatures.splitlines() if it.split()[1] == name]
    ours = [it[4:] for it in ours if it[:4].hex() == key_id]
    require(bool(ours), "the checkpoint is not signed with this key")
    try:
        public = Ed25519PublicKey.from_public_bytes(b64decode(encoded)[1:])
        public.verify(ours[0], f"{text}\n".encode())
    except InvalidSignature:
        require(False, "the checkpoint's signature is wrong")
    origin, size, root = text.split("\n")[:3]
    require(origin == name, "the checkpoint is another ledger's")
    return int(size), b64decode(root)


def climb(leaf: bytes, index: int, size: int, path: list[bytes]) -> bytes:
    require(0 <= index < size and (size == 1) == (not path), "a path has the wrong length")
    if size == 1:
        return leaf
    half = 1 << ((size - 1).bit_length() - 1)
    if index < half:
        return sha256(b"\1" + climb(leaf, index, half, path[:-1]) + path[-1]).digest()
    return sha256(b"\1" + path[-1] + climb(leaf, index - half, size - half, path[:-1])).digest()


def open_proof(proof: Json, key: str) -> Json:
    size, root = open_checkpoint(proof["checkpoint"], key)
    leaf = sha256(b"\0" + proof["entry"].encode()).digest()
    path = [bytes.fromhex(it) for it in proof["path"]]
    require(climb(leaf, proof["index"], size, path) == root, "an entry is not in the ledger")
    return dict(json.loads(proof["entry"]))


def n(x: int | None) -> bytes:
    x = x or 0
    return bytes([x]) if x < 128 else bytes([x & 127 | 128]) + n(x >> 7)


def t(x: str | None) -> bytes:
    return struct.pack("<Q", int(x or 0))


def s(x: str | bytes | None) -> bytes:
    data = x.encode() if isinstance(x, str) else x or b""
    return n(len(data)) + data


def ids(x: Json, *names: str) -> bytes:
    return b"".join(s(bytes.fromhex(x.get(name, ""))) for name in names)


def pairs(items: list[Json]) -> bytes:
    return n(len(items)) + b"".join(s(it["key"]) + value(it["value"]) for it in items)


def value(v: Json) -> bytes:
    match v:
        case {"stringValue": x}:
            return b"\1" + s(x)
        case {"boolValue": x}:
            return bytes([2, x])
        case {"intValue": x}:
            return b"\3" + struct.pack("<q", int(x))
        case {"doubleValue": x}:
            return b"\4" + struct.pack("<d", float(x))
        case {"bytesValue": x}:
            return b"\5" + s(b64decode(x))
        case {"arrayValue": x}:
            return b"\6" + n(len(x.get("values", []))) + b"".join(map(value, x.get("values", [])))
        case {"kvlistValue": x}:
            return b"\7" + pairs(x.get("values", []))
    return b"\0"


def emitter(resources: Json, scopes: Json) -> bytes:
    resource, scope = resources.get("resource", {}), scopes.get("scope", {})
    data = pairs(resource.get("attributes", [])) + n(resource.get("droppedAttributesCount"))
    data += s(resources.get("schemaUrl")) + s(scope.get("name")) + s(scope.get("version"))
    data += pairs(scope.get("attributes", [])) + n(scope.get("droppedAttributesCount"))
    return blake3(data + s(scopes.get("schemaUrl"))).digest()


class Commitments:
    """The two hashes of one seal, fed a record at a time."""

    def __init__(self, seal: Json) -> None:
        self.metadata = blake3(bytes.fromhex(seal["metadata_salt"]))
        self.content = blake3(bytes.fromhex(seal["content_salt"]))
        self.has_content = False
        self.last: dict[str, bytes] = {}

    def add(self, listing: Json, request: Json) -> None:
        self.slots, self.content_slots = 0, set(listing["content"])
        if listing["file"] == "traces.jsonl":
            [resources] = request["resourceSpans"]
            [scopes] = resources["scopeSpans"]
            [span] = scopes["spans"]
            data = b"\0" + emitter(resources, scopes) + self.span(span)
        else:
            [resources] = request["resourceLogs"]
            [scopes] = resources["scopeLogs"]
            [log] = scopes["logRecords"]
            data = b"\1" + emitter(resources, scopes) + self.log(log)
        data += t(listing["received_unix_nano"]) + s(listing["credential"])
        self.metadata.update(data + n(["telemetry", "control_point"].index(listing["origin"])))

    def span(self, x: Json) -> bytes:
        data = ids(x, "traceId", "spanId", "parentSpanId") + s(x.get("traceState"))
        data += n(x.get("flags")) + s(x.get("name")) + n(x.get("kind"))
        data += t(x.get("startTimeUnixNano")) + t(x.get("endTimeUnixNano")) + self.attributes(x)
        data += n(len(x.get("events", [])))
        for event in x.get("events", []):
            data += t(event.get("timeUnixNano")) + s(event.get("name")) + self.attributes(event)
        data += n(x.get("droppedEventsCount")) + n(len(x.get("links", [])))
        for link in x.get("links", []):
            data += ids(link, "traceId", "spanId") + s(link.get("traceState"))
            data += n(link.get("flags")) + self.attributes(link)
        status = x.get("status", {})
        message = {"stringValue": status["message"]} if "message" in status else {}
        return data + n(x.get("droppedLinksCount")) + n(status.get("code")) + self.slot("", message)

    def log(self, x: Json) -> bytes:
        data = ids(x, "traceId", "spanId") + n(x.get("flags")) + t(x.get("timeUnixNano"))
        data += t(x.get("observedTimeUnixNano")) + n(x.get("severityNumber"))
        data += s(x.get("severityText")) + s(x.get("eventName")) + self.attributes(x)
        return data + self.slot("", x.get("body", {}))

    def attributes(self, x: Json) -> bytes:
        items = x.get("attributes", [])
        data = b"".join(s(it["key"]) + self.slot(it["key"], it["value"]) for it in items)
        return n(len(items)) + data + n(x.get("droppedAttributesCount"))

    def slot(self, key: str, v: Json) -> bytes:
        self.slots += 1
        if self.slots - 1 not in self.content_slots:
            return value(v)
        self.has_content |= v.get("stringValue") not in ABSENT
        if "stringValue" in v:
            text = v["stringValue"].encode()
            k = len(os.path.commonprefix([self.last.get(key, b""), text]))
            self.content.update(b"\x09" + n(k) + s(text[k:]))
            self.last[key] = text
        else:
            self.content.update(value(v))
        return b"\x08"


def verify(bundle: ZipFile, key: str) -> str:
    manifest = json.loads(bundle.read("manifest.json"))
    entry = open_proof(manifest.pop("signature"), key)
    signed = ("document", "evidence", sha256(rfc8785.dumps(manifest)).hexdigest())
    require(
        (entry["kind"], entry.get("type"), entry.get("sha256")) == signed,
        "manifest.json",
    )
    require(manifest["format"] == 1, "the format is not 1")
    expected = sorted([*manifest["files"], "manifest.json"])
    require(sorted(bundle.namelist()) == expected, "the files are not those of the manifest")
    for name, digest in manifest["files"].items():
        require(sha256(bundle.read(name)).hexdigest() == digest, f"{name} was changed")

    lines = {it: iter(bundle.read(it).splitlines()) for it in ("traces.jsonl", "logs.jsonl")}
    for seal in json.loads(bundle.read("seals.json")):
        first, *rest = entries = [open_proof(proof, key) for proof in seal["proofs"]]
        require(
            (first["kind"], first.get("project")) == ("seal", manifest["project"]),
            "no seal",
        )
        for it in rest:
            require(
                (it["kind"], it.get("seal")) == ("amendment", first["seal"]),
                "no amendment",
            )
        found, last = Commitments(seal), entries[-1]
        for listing in seal["records"]:
            found.add(listing, json.loads(next(lines[listing["file"]])))
        content = found.content.hexdigest() if found.has_content else None
        sealed_content = last["content"] if manifest["with_content"] else None
        require(
            (len(seal["records"]), found.metadata.hexdigest(), content)
            == (last["records"], last["metadata"], sealed_content),
            f"the records of seal {first['seal']} were changed",
        )
    require(
        not any(line for left in lines.values() for line in left),
        "a record has no seal",
    )
    return str(manifest["workflow_id"])


if __name__ == "__main__":
    print("verified workflow", verify(ZipFile(sys.argv[1]), sys.argv[2].strip()))
