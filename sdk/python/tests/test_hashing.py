import collections
import dataclasses
import datetime
import decimal
import enum
import json
import uuid
from pathlib import Path

import pydantic
import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from tracebaton import canonical, payload_sha256

VECTORS = json.loads((Path(__file__).parents[3] / "fixtures/hash-vectors.json").read_text())["vectors"]


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_vectors(vector):
    value = json.loads(vector["json"])
    assert payload_sha256(value, "python-sorted") == vector["python_sorted"]["sha256"]
    if vector["jcs"]:
        assert payload_sha256(value) == vector["jcs"]["sha256"]
    elif vector["jcs_refused"].startswith("integer"):
        assert canonical(value).decode() == vector["json"]
    else:
        with pytest.raises(ValueError):
            payload_sha256(value)


@settings(max_examples=2000, derandomize=True, database=None, deadline=None)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_floats_agree_with_another_implementation(number):
    assert canonical(number) == rfc8785.dumps(number)


def test_ordinary_objects_hash_as_the_json_that_stands_for_them():
    class Period(enum.StrEnum):
        ANNUAL = "annual"

    class Income(pydantic.BaseModel):
        amount: decimal.Decimal
        since: datetime.date

    @dataclasses.dataclass
    class Figures:
        income: Income
        period: Period

    payload = {
        "figures": Figures(Income(amount="96000.50", since="2026-01-31"), Period.ANNUAL),
        "at": datetime.datetime(2026, 1, 31, 9, tzinfo=datetime.UTC),
        "debt": decimal.Decimal("1.10"),
        "scan": b"\x00\xff",
        "id": uuid.UUID(int=1),
        "tags": {"b", "a"},
        "pair": (1, 2.0),
        "years": collections.OrderedDict({9: True, 10: None}),
    }
    assert json.loads(canonical(payload)) == {
        "figures": {"income": {"amount": "96000.50", "since": "2026-01-31"}, "period": "annual"},
        "at": "2026-01-31T09:00:00+00:00",
        "debt": "1.10",
        "scan": "AP8=",
        "id": "00000000-0000-0000-0000-000000000001",
        "tags": ["a", "b"],
        "pair": [1, 2],
        "years": {"9": True, "10": None},
    }
    assert payload_sha256(json.loads(canonical(payload))) == payload_sha256(payload)


def test_what_has_no_json_form_is_named():
    cycle = []
    cycle.append(cycle)
    for payload, reason in [(cycle, "contains itself"), ({"a": object()}, "object has no JSON form")]:
        with pytest.raises(ValueError, match=reason):
            payload_sha256(payload)
