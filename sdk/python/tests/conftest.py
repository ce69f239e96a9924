"""An application with providers of its own, which keep their records in memory."""

import pytest
from opentelemetry import _logs, trace
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import tracebaton


class Records:
    def __init__(self):
        self.provider, logs = TracerProvider(), LoggerProvider()
        self.span_exporter, self.log_exporter = InMemorySpanExporter(), InMemoryLogRecordExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self.span_exporter))
        logs.add_log_record_processor(SimpleLogRecordProcessor(self.log_exporter))
        trace.set_tracer_provider(self.provider)
        _logs.set_logger_provider(logs)

    def spans(self, name):
        return [span for span in self.span_exporter.get_finished_spans() if span.name == name]

    def events(self, name):
        return [log.log_record for log in self.log_exporter.get_finished_logs() if log.log_record.event_name == name]

    def states(self):
        return [event.attributes["task.state"] for event in self.events("agent.task_state")]


@pytest.fixture(scope="session")
def application():
    records = Records()
    tracebaton.setup()
    return records


@pytest.fixture
def records(application):
    application.span_exporter.clear()
    application.log_exporter.clear()
    return application
