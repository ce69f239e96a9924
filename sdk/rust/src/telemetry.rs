//! Writes spans and events through the OpenTelemetry API, and decides what content they may hold.

use std::{
    any::type_name,
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use opentelemetry::{
    Array, Context, KeyValue, Value,
    global::{self, BoxedTracer},
    logs::{AnyValue, LogRecord, Logger, Severity},
    trace::{SpanBuilder, SpanContext, Status, TraceContextExt, Tracer},
};
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator};

use crate::{HashForm, Payload};

pub(crate) const SCOPE_NAME: &str = "tracebaton";
pub(crate) type Mask = Arc<dyn Fn(&str) -> String + Send + Sync>;

pub(crate) struct Settings {
    pub capture_payloads: bool,
    pub mask: Option<Mask>,
    pub tracer: BoxedTracer,
    pub logger: Box<dyn EventLog>,
}

pub(crate) static SETTINGS: OnceLock<Settings> = OnceLock::new();

/// Any logger. The API has no global one, and its own trait cannot be boxed.
pub(crate) trait EventLog: Send + Sync {
    fn log(
        &self,
        name: &'static str,
        span: &SpanContext,
        attributes: &[KeyValue],
        body: Option<String>,
    );
}

impl<L: Logger + Send + Sync> EventLog for L {
    fn log(
        &self,
        name: &'static str,
        span: &SpanContext,
        attributes: &[KeyValue],
        body: Option<String>,
    ) {
        let mut record = self.create_log_record();
        record.set_event_name(name);
        record.set_timestamp(SystemTime::now());
        record.set_severity_number(Severity::Info);
        record.set_trace_context(span.trace_id(), span.span_id(), Some(span.trace_flags()));
        record.add_attributes(
            attributes.iter().map(|pair| (pair.key.clone(), log_value(&pair.value))),
        );
        body.into_iter().for_each(|body| record.set_body(body.into()));
        self.emit(record);
    }
}

fn log_value(value: &Value) -> AnyValue {
    match value {
        Value::String(text) => text.clone().into(),
        Value::Bool(flag) => (*flag).into(),
        Value::I64(number) => (*number).into(),
        Value::Array(Array::String(texts)) => texts.iter().cloned().collect(),
        other => other.to_string().into(),
    }
}

pub(crate) fn masked_by(mask: &Mask, text: &str) -> String {
    // A broken hook must neither stop the application nor let the text out.
    catch_unwind(AssertUnwindSafe(|| mask(text))).unwrap_or_else(|_| "[mask failed]".into())
}

pub(crate) fn masked(text: &str) -> String {
    let mask = SETTINGS.get().and_then(|settings| settings.mask.as_ref());
    mask.map_or_else(|| text.into(), |mask| masked_by(mask, text))
}

/// Content to record, masked.
pub(crate) fn as_text<T: Payload + ?Sized>(content: &T) -> Option<String> {
    content.canonical(HashForm::Bytes).ok().map(|body| masked(&String::from_utf8_lossy(&body)))
}

/// Content to record only if the application asked for payloads.
pub(crate) fn captured<T: Payload + ?Sized>(content: &T) -> Option<String> {
    SETTINGS.get().filter(|settings| settings.capture_payloads).and_then(|_| as_text(content))
}

pub(crate) fn new_id() -> String {
    const_hex::encode(RandomIdGenerator::default().new_trace_id().to_bytes())
}

/// Attributes, with the absent ones left out.
#[derive(Debug, Clone, Default)]
pub(crate) struct Attributes(pub Vec<KeyValue>);

impl Attributes {
    pub fn new() -> Self {
        Self(Vec::with_capacity(16))
    }

    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.0.push(KeyValue::new(key, value));
        self
    }

    pub fn maybe(self, key: &'static str, value: Option<impl Into<Value>>) -> Self {
        value.into_iter().fold(self, |attributes, value| attributes.with(key, value))
    }

    pub fn list(self, key: &'static str, names: Option<Vec<String>>) -> Self {
        self.maybe(
            key,
            names.map(|names| {
                Value::Array(Array::String(names.into_iter().map(Into::into).collect()))
            }),
        )
    }
}

/// A started span, with the context in which it is current. It ends when dropped.
#[derive(Debug)]
pub(crate) struct OpenSpan(pub Context);

impl OpenSpan {
    pub fn start(builder: SpanBuilder, parent: &Context) -> Self {
        Self(parent.with_span(match SETTINGS.get() {
            Some(settings) => settings.tracer.build_with_context(builder, parent),
            None => global::tracer(SCOPE_NAME).build_with_context(builder, parent),
        }))
    }

    pub fn set(&self, key: &'static str, value: Option<String>) {
        self.0.span().set_attributes(value.map(|value| KeyValue::new(key, value)));
    }

    pub fn fail<E: Display + ?Sized>(&self, error: &E) {
        // Messages often quote the data that caused them.
        self.fail_as(type_name::<E>(), captured(&error.to_string()));
    }

    fn fail_as(&self, kind: &'static str, detail: Option<String>) {
        self.0.span().set_attribute(KeyValue::new("error.type", kind));
        self.0.span().set_status(Status::error(detail.unwrap_or_else(|| kind.into())));
    }
}

impl Drop for OpenSpan {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.fail_as("panic", None);
        }
        self.0.span().end();
    }
}
