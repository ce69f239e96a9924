"""DuckDB reads a store's segments with the queries in docs/storage.md."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import duckdb
import pytest

ROOT = Path(__file__).parents[2]
BINARY = ROOT / "target/debug/tracebaton"
CAPTURES = sorted((ROOT / "fixtures/captures").glob("plain-handoffspan-*"))
BY_AGENT, LATEST = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/storage.md").read_text(), re.DOTALL)


@pytest.fixture
def tracebaton(tmp_path, monkeypatch):
    """Runs a command against a server that keeps its data in the default folder."""
    monkeypatch.chdir(tmp_path)
    serve = [BINARY, "serve", "--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        url = next(line for line in server.stderr if "OTLP/HTTP" in line).split()[-1]
        yield lambda *words: subprocess.check_output([BINARY, *words, "--url", url])
        server.terminate()


def test_the_documented_queries_agree_with_the_server(tracebaton):
    # Spans first and logs later, so that each workflow has two revisions.
    for signal in ("traces", "logs"):
        tracebaton("import", *(file for it in CAPTURES for file in it.glob(f"{signal}-*")))
        tracebaton("maintain")
    workflows = json.loads(tracebaton("list", "--json"))["workflows"]
    assert len(workflows) == len(CAPTURES)
    expected = {(it["id"], it["name"], it["span_count"]) for it in workflows}
    assert sorted(duckdb.sql(LATEST).fetchall()) == sorted(expected)

    query = "SELECT attr(attributes, 'gen_ai.agent.name') FROM spans"
    agents = Counter(name for [name] in json.loads(tracebaton("sql", query, "--json"))["rows"])
    assert dict(duckdb.sql(BY_AGENT).fetchall()) == agents
    assert agents["extraction"] >= len(CAPTURES)
