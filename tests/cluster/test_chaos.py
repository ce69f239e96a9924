"""Three nodes take a yardstick load while they and their engines are killed and paused."""

import itertools
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nodes import engines, eventually
from telemetry import account, relay, request

sys.path.append(str(Path(__file__).parents[2] / "benches/yardstick"))
from dataset import Dataset, generate

CONFIG = "seal_after = '2s'"
LONGER_THAN_A_LEASE = 6


def load(folder):
    """Yardstick's requests and, among them, workflows whose traces come far apart."""
    generate(folder, 1, 15_000, "lean", one_trace=False, end_ns=time.time_ns())
    data, rng = Dataset(folder), random.Random(1)
    traces = [trace for number in range(150) for trace in relay(4, faulty=number % 3 == 0)]
    rng.shuffle(traces)
    bodies = []
    for index in range(data.request_count):
        spans = [it for trace in traces[index :: data.request_count] for it in trace]
        bodies += [data.body(index), request(spans)]
    return bodies


def export(nodes, body):
    """As an exporter behind a load balancer does. Only 503 or silence may make it try again."""
    for node in itertools.cycle(random.sample(nodes, len(nodes))):
        status, _ = node.ask("/v1/traces", body, timeout=3)
        assert status in (0, 200, 503)
        if status == 200:
            return
        time.sleep(0.1)


def evictions(nodes):
    return sum(it.log().count("evicted node") for it in nodes)


def faults(nodes):
    """Yields while each fault is in force, and again once it is over."""
    for node in nodes[:2]:
        node.signal(signal.SIGKILL)
        yield
        node.start()
        yield
    # The eviction of a killed node must not be taken for that of a paused one.
    time.sleep(LONGER_THAN_A_LEASE)
    # The oldest node leads.
    for node in (nodes[2], nodes[0]):
        before = evictions(nodes)
        node.signal(signal.SIGSTOP)
        yield
        time.sleep(LONGER_THAN_A_LEASE)
        eventually("it is evicted", lambda before=before: evictions(nodes) > before)
        yield
        node.signal(signal.SIGCONT)
        eventually("it rejoins", lambda node=node: "rejoins" in node.log())
        yield
    for engine in ("journal", "objects", "catalog"):
        engines("kill", engine)
        try:
            if engine == "journal":
                for node in nodes:
                    assert node.ask("/v1/traces", request(relay(1)[0]))[0] == 503
            yield
            time.sleep(2)
        finally:
            engines("start", engine)
        yield


def test_faults_leave_what_one_machine_makes_of_the_same_input(node, tmp_path):
    bodies = load(tmp_path / "load")
    nodes = [node(CONFIG).start() for _ in range(3)]
    waiting = iter(bodies)
    with ThreadPoolExecutor(4) as pool:
        sent = []
        for _ in itertools.chain([None], faults(nodes)):
            # Each fault strikes while records are in flight, open and being sealed.
            for body in itertools.islice(waiting, len(bodies) // 18):
                sent.append(pool.submit(export, nodes, body))
                time.sleep(0.15)
        sent += [pool.submit(export, nodes, body) for body in waiting]
        for it in sent:
            it.result()

    alone = node(CONFIG, on={}).start()
    for body in bodies:
        export([alone], body)
    for it in (alone, *nodes):
        it.settle()
    time.sleep(2)
    expected = account(alone)
    assert expected["totals"]["spans"] == 15_000 + 150 * 7
    assert sum(it["kind"] == "transit_mismatch" for it in expected["findings"]) > 50
    assert [it.api("stats") for it in nodes] == [expected["totals"]] * 3
    for part, found in account(nodes[0]).items():
        assert found == expected[part], part
    assert nodes[0].run("verify", "--config", "config.toml")["problems"] == []
