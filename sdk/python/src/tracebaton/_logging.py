"""Joins the application's log lines to their workflow."""

import logging

from opentelemetry import trace

from ._run import place


class LogFilter(logging.Filter):
    """Sets `trace_id`, `span_id`, `task_id`, `workflow_id` and `agent` on each record; empty when unknown.

    Add it to a handler: a logger's own filters do not see the records of its children.
    """

    def filter(self, record: logging.LogRecord) -> bool:
        span, (run, inherited) = trace.get_current_span().get_span_context(), place()
        fields = {
            "trace_id": trace.format_trace_id(span.trace_id) if span.is_valid else None,
            "span_id": trace.format_span_id(span.span_id) if span.is_valid else None,
            "task_id": run and run.task_id,
            "workflow_id": inherited.workflow,
            "agent": run and run.name,
        }
        # A record that came through a queue was stamped where it was made.
        for name, value in fields.items():
            record.__dict__.setdefault(name, value or "")
        if inherited.workflow:
            record.__dict__.setdefault("workflow.id", inherited.workflow)
        return True
