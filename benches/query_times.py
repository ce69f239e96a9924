#!/usr/bin/env python3
"""Times look-ups, lists, search and SQL on a server that holds lean yardstick data."""

import argparse
import json
import statistics
import time
import urllib.parse
import urllib.request
from typing import Any


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:4318")
    base = parser.parse_args().url

    def ask(path: str, sql: str | None = None) -> tuple[float, Any]:
        body = None if sql is None else json.dumps({"query": sql}).encode()
        headers = {"content-type": "application/json"}
        started = time.perf_counter()
        request = urllib.request.Request(f"{base}/api/v1/{path}", body, headers)
        answer = urllib.request.urlopen(request).read()
        return 1000 * (time.perf_counter() - started), json.loads(answer)

    def report(title: str, paths: list[str], sql: str | None = None) -> None:
        print(f"| {title} | {statistics.median(ask(it, sql)[0] for it in paths):.1f} |", flush=True)

    def listing(**filters: str) -> str:
        return f"workflows?{urllib.parse.urlencode(filters)}"

    sample = "SELECT workflow_id, task_id FROM handoffs ORDER BY random() LIMIT 100"
    ids, tasks = zip(*ask("sql", sample)[1]["rows"], strict=True)
    workflows = [ask(f"workflows/{it}")[1] for it in ids[:5]]
    print(f"| {ask('stats')[1]['spans']:,} spans | p50 ms |\n|---|--:|")
    report("A workflow by id", [f"workflows/{it}" for it in ids[5:]])
    report("First page, no filter", [listing()] * 5)
    report("First page, by agent", [listing(agent=it["agents"][0]["name"]) for it in workflows])
    report("First page, by finding", [listing(finding="transit_mismatch")] * 5)
    report("First page, by principal", [listing(principal=it["principal"]) for it in workflows])
    report("First page, by session", [listing(session=it["session_id"]) for it in workflows])
    report("First page, by task", [listing(task=it) for it in tasks[:5]])
    nothing = {"agent": "nobody", "environment": "moon", "finding": "cycle", "state": "running"}
    slowest = max(
        statistics.median(ask(listing(**{key: value}))[0] for _ in range(3))
        for key, value in nothing.items()
    )
    print(f"| First page, by the slowest of four filters that nothing passes | {slowest:.1f} |")
    report("A rare word", [f"search?q={it}" for it in tasks[:9]])
    by_name = "SELECT service, name, count(*) FROM spans GROUP BY 1, 2"
    report("All spans, grouped by service and name", ["sql"] * 3, by_name)
    by_agent = "SELECT attr(attributes, 'gen_ai.agent.name'), count(*) FROM spans GROUP BY 1"
    report("All spans, grouped by an attribute", ["sql"] * 3, by_agent)


if __name__ == "__main__":
    main()
