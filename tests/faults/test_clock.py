"""A clock that jumps."""

import pytest

DAY = 24 * 3600
RETENTION = "seal_after = '50ms'\n[retention]\nmetadata = '30d'"


@pytest.mark.parametrize("jump", [400 * DAY, -400 * DAY])
def test_a_jump_and_its_repair_delete_nothing(subject, jump):
    it = subject(RETENTION)
    for offset in [0, jump, 0]:
        it.set("clock-offset", offset)
        it.keep()
        assert it.maintain()["pending"] == 0
        it.assert_nothing_is_lost()
    it.logged("the clock jumped")
    assert [it["state"] for it in it.api("workflows")["workflows"]] == ["completed"] * 3
    it.assert_recovers()


def test_a_jump_that_lasts_is_believed(subject):
    it = subject(RETENTION)
    old = it.keep()
    it.maintain()
    it.set("clock-offset", 40 * DAY)
    new = it.keep()
    assert it.maintain()["workflows"] == 2
    it.set("time-passed", 3700)
    it.maintain()
    assert (it.read(old)[0], it.read(new)[0]) == (404, 200)
