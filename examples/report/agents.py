"""Three programs, three traces, one workflow id.

python agents.py planner | python agents.py researcher | python agents.py writer
"""

import logging
import sys

import tracebaton

log = logging.getLogger("report")


def planner() -> None:
    with tracebaton.agent("planner", principal="user:ines", scope=["read:*", "write:report"]):
        reasoning = "The request is about last year, so I need the annual figures."
        tracebaton.decision("plan", "research first", reasoning=reasoning, options=["research first", "write now"])
        plan = tracebaton.produced({"question": "How did freight revenue develop?", "sections": ["revenue", "outlook"]})
        pass_on("researcher", plan, scope=["read:filings", "write:report"])


def researcher() -> None:
    with tracebaton.receive("researcher", sys.stdin.read(), strict=True) as run:
        tracebaton.prompt([{"role": "user", "content": run.payload["question"]}])
        notes = tracebaton.produced({"revenue": "4.2 million EUR a year", "sources": ["filing-17", "filing-18"]})
        pass_on("writer", f"Freight revenue is {notes['revenue']}.", scope=["write:report"], summary_of=notes)


def writer() -> None:
    with tracebaton.receive("writer", sys.stdin.read(), strict=True) as run:
        log.info("writing the report")
        print(tracebaton.produced(f"Report: {run.payload}"))
        print(f"tracebaton show {run.workflow_id}")


def pass_on(receiver: str, payload: object, scope: list[str], summary_of: object = None) -> None:
    with tracebaton.hand_off(receiver, payload, shape="queue", scope=scope, summary_of=summary_of) as handoff:
        log.info("handing off to %s", receiver)
        print(handoff.envelope())


logging.basicConfig(level=logging.INFO, format="%(workflow_id)s %(trace_id)s %(agent)-10s %(message)s")
logging.root.handlers[0].addFilter(tracebaton.LogFilter())
tracebaton.setup(sys.argv[1])
{"planner": planner, "researcher": researcher, "writer": writer}[sys.argv[1]]()
