"""A disk that is full, or that fails to sync."""

import contextlib
import os
import shutil
import subprocess

import pytest


@pytest.fixture
def on_small_disk(subject):
    if "NO_MOUNTS" in os.environ:
        pytest.skip("this system does not let a process mount a disk of its own")
    mounted = []

    def start(config):
        it = subject(config)
        it.server.kill()
        shutil.rmtree(it.data)
        it.data.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "small", it.data], check=True)
        mounted.append(it)
        it.server.restart()
        return it

    yield start
    for it in mounted:
        it.server.kill()
        subprocess.run(["umount", it.data], check=True)


def fill(it, leaving=0):
    """As another program on the same disk might."""
    disk = shutil.disk_usage(it.data)
    assert disk.total <= 12 << 20
    with contextlib.suppress(OSError), open(it.data / "filler", "ab", buffering=0) as filler:
        filler.write(bytes(disk.free - leaving))


def test_a_disk_filled_by_ingest_still_serves_reads_and_erasure(on_small_disk):
    it = on_small_disk("seal_after = '50ms'\nmin_free_disk = '4 MiB'")
    first = it.keep()
    while (answer := it.send(words=100))[0] == 200:
        assert len(it.acknowledged) < 1000
    assert answer[0] == 503 and "nearly full" in answer[1]
    it.assert_nothing_is_lost()
    it.maintain()
    it.server.run("erase", "--workflow", first, "--yes")
    assert it.read(first)[0] == 404


@pytest.mark.parametrize("reserve", ["1 MiB", "0 B"])
@pytest.mark.parametrize("crashes", [False, True])
def test_a_disk_filled_to_its_last_byte(on_small_disk, reserve, crashes):
    it = on_small_disk(f"seal_after = '1h'\nmin_free_disk = '{reserve}'")
    it.keep()
    it.maintain()
    it.keep()
    fill(it)
    status, text = it.send()
    assert status == 503 and ("nearly full" in text or "No space left" in text)
    if crashes:
        it.server.restart()
    status, text = it.request("/api/v1/maintain", {})
    assert status >= 500 and ("full" in text or "No space left" in text)
    assert it.request("/healthz")[0] == 200

    (it.data / "filler").unlink()
    it.assert_recovers()


@pytest.mark.parametrize("leaving", [8, 24, 48, 96])
def test_a_disk_that_fills_in_the_middle_of_a_seal(on_small_disk, leaving):
    it = on_small_disk("seal_after = '1h'")
    for _ in range(20):
        it.keep()
    fill(it, leaving << 10)
    it.request("/api/v1/maintain", {})
    (it.data / "filler").unlink()
    it.assert_recovers()
    assert it.api("stats")["workflows"] == len(it.acknowledged)


@pytest.mark.parametrize("file", [".log", "/journal"])
def test_what_the_journal_could_not_sync_is_not_acknowledged(subject, file):
    it = subject()
    it.keep()
    it.set("failing-syncs", file)
    for _ in range(3):
        status, text = it.send()
        assert status == 503 and "Input/output error" in text
    it.assert_nothing_is_lost()
    it.set("failing-syncs", "")
    it.assert_recovers()


@pytest.mark.parametrize("file", [".parquet", ".pack", ".filter", "/segments", "catalog.sqlite"])
@pytest.mark.parametrize("crashes", [False, True])
def test_a_seal_that_could_not_sync_leaves_its_records_in_the_journal(subject, file, crashes):
    it = subject()
    it.keep()
    it.maintain()
    it.keep()
    it.set("failing-syncs", file)
    status, text = it.request("/api/v1/maintain", {})
    assert status >= 500 and ("Input/output error" in text or "I/O error" in text)
    assert list((it.data / "journal").iterdir())
    it.keep()
    if crashes:
        it.server.kill()
    it.set("failing-syncs", "")
    if crashes:
        it.server.restart()
    it.assert_recovers()
    count = it.api("sql", {"query": "SELECT count(*) FROM spans"})["rows"][0][0]
    assert int(count) == sum(map(len, it.acknowledged.values()))
