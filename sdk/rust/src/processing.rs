//! Parts of a tracer provider. `Setup::start` installs them; an application's own provider can too.

use std::time::Duration;

use opentelemetry::{
    Array, Context, KeyValue, Value,
    trace::{Link, Span as _, SpanKind, Status, TraceId},
};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{Sampler, SamplingResult, ShouldSample, Span, SpanData, SpanExporter, SpanProcessor},
};

use crate::{
    run::Identity,
    telemetry::{SCOPE_NAME, masked},
};

/// Always records agent runs, handoffs, denials and high-stakes actions. The inner sampler decides the rest.
#[derive(Debug, Clone)]
pub struct EvidenceSampler<S>(pub S);

impl<S: ShouldSample + Clone + 'static> ShouldSample for EvidenceSampler<S> {
    fn should_sample(
        &self,
        parent: Option<&Context>,
        trace_id: TraceId,
        name: &str,
        kind: &SpanKind,
        attributes: &[KeyValue],
        links: &[Link],
    ) -> SamplingResult {
        // A handoff's span means little without the runs at its two ends.
        const KEPT: [&str; 4] =
            ["agent.handoff", "agent.decision", "invoke_agent", "invoke_workflow"];
        let is_evidence = |pair: &KeyValue| match pair.key.as_str() {
            "decision.high_stakes" => pair.value == Value::Bool(true),
            "decision.outcome" => pair.value.as_str() == "deny",
            _ => false,
        };
        let kept = KEPT.iter().any(|prefix| name.starts_with(prefix))
            || attributes.iter().any(is_evidence);
        let sampler: &dyn ShouldSample = if kept { &Sampler::AlwaysOn } else { &self.0 };
        sampler.should_sample(parent, trace_id, name, kind, attributes, links)
    }
}

/// Wraps a processor, to put the workflow id on the spans of other instrumentations.
#[derive(Debug)]
pub struct WorkflowStamp<P>(pub P);

impl<P: SpanProcessor> SpanProcessor for WorkflowStamp<P> {
    fn on_start(&self, span: &mut Span, context: &Context) {
        if let Some(workflow) = Identity::of(context).and_then(|run| run.onward.workflow.clone()) {
            span.set_attribute(KeyValue::new("workflow.id", workflow));
        }
        self.0.on_start(span, context);
    }

    fn on_end(&self, mut span: SpanData) {
        // Setting an attribute again repeats it, and a span's own comes first.
        let mut seen = false;
        span.attributes.retain(|pair| {
            pair.key.as_str() != "workflow.id" || !std::mem::replace(&mut seen, true)
        });
        self.0.on_end(span);
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}

/// Wraps an exporter, to pass every span's texts through [`Setup::mask`](crate::Setup::mask) first.
#[derive(Debug)]
pub struct MaskingExporter<E>(pub E);

impl<E: SpanExporter> SpanExporter for MaskingExporter<E> {
    fn export(&self, mut batch: Vec<SpanData>) -> impl Future<Output = OTelSdkResult> + Send {
        if crate::telemetry::SETTINGS.get().is_some_and(|settings| settings.mask.is_some()) {
            batch.iter_mut().for_each(mask_span);
        }
        self.0.export(batch)
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}

/// A hook that hides long numbers would otherwise break hashes, and the ids that join a workflow.
const JOINS: [&str; 5] =
    ["handoff.id", "handoff.task_id", "handoff.context_id", "workflow.id", "agent.prompt_hash"];
/// Masking twice would give one person two pseudonyms.
const MASKED_WHEN_WRITTEN: [&str; 4] =
    ["handoff.principal", "handoff.payload", "handoff.payload_ref", "gen_ai.tool.call.arguments"];

fn mask_span(span: &mut SpanData) {
    let ours = span.instrumentation_scope.name() == SCOPE_NAME;
    span.name = masked(&span.name).into();
    if let Status::Error { description } = &mut span.status {
        *description = masked(description).into();
    }
    span.events.events.iter_mut().for_each(|event| event.name = masked(&event.name).into());
    let of_events = span.events.events.iter_mut().flat_map(|event| &mut event.attributes);
    let of_links = span.links.links.iter_mut().flat_map(|link| &mut link.attributes);
    for KeyValue { key, value, .. } in span.attributes.iter_mut().chain(of_events).chain(of_links) {
        let key = key.as_str();
        match value {
            _ if key.ends_with("sha256")
                || JOINS.contains(&key)
                || (ours && MASKED_WHEN_WRITTEN.contains(&key)) => {}
            Value::String(text) => *text = masked(text.as_str()).into(),
            Value::Array(Array::String(texts)) => {
                texts.iter_mut().for_each(|text| *text = masked(text.as_str()).into())
            }
            _ => {}
        }
    }
}
