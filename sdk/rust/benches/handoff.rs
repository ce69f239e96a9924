//! One handoff of 2 KB, through this crate and by hand on plain OpenTelemetry. Run with `cargo bench`.

use std::{collections::HashMap, hint::black_box, time::Duration, time::Instant};

use opentelemetry::{
    Array, Context, InstrumentationScope, KeyValue, Value as Attribute,
    global::{self, BoxedTracer},
    logs::{AnyValue, LogRecord, Logger, LoggerProvider},
    propagation::TextMapPropagator,
    trace::{SpanBuilder, TraceContextExt, Tracer},
};
use opentelemetry_sdk::{
    error::OTelSdkResult,
    logs::{LogProcessor, SdkLogRecord, SdkLogger, SdkLoggerProvider},
    propagation::TraceContextPropagator,
    trace::{SdkTracerProvider, Span, SpanData, SpanProcessor},
};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tracebaton::{EvidenceSampler, Message, Setup, Shape, WorkflowStamp};

#[derive(Debug)]
struct Discard;

impl SpanProcessor for Discard {
    fn on_start(&self, _: &mut Span, _: &Context) {}
    fn on_end(&self, span: SpanData) {
        black_box(span);
    }
    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }
    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }
}

impl LogProcessor for Discard {
    fn emit(&self, record: &mut SdkLogRecord, _: &InstrumentationScope) {
        black_box(record);
    }
    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }
}

fn by_hand(tracer: &BoxedTracer, logger: Option<&SdkLogger>, payload: &Value) {
    let digest = |value: &Value| {
        const_hex::encode(Sha256::digest(serde_json_canonicalizer::to_vec(value).unwrap()))
    };
    let sent = digest(payload);
    let attributes = vec![
        KeyValue::new("handoff.task_id", "t-1"),
        KeyValue::new("handoff.sender", "extraction"),
        KeyValue::new("handoff.receiver", "compliance"),
        KeyValue::new("handoff.principal", "user:amara"),
        KeyValue::new(
            "handoff.scope",
            Attribute::Array(Array::String(vec!["read:extracted".into()])),
        ),
        KeyValue::new("handoff.payload_sha256", sent.clone()),
    ];
    let handoff =
        tracer.build(SpanBuilder::from_name("agent.handoff").with_attributes(attributes.clone()));
    let handoff = Context::current_with_span(handoff);
    if let Some(logger) = logger {
        let mut record = logger.create_log_record();
        record.set_event_name("agent.handoff");
        record.add_attributes(
            attributes.into_iter().map(|pair| (pair.key, AnyValue::from(pair.value.to_string()))),
        );
        logger.emit(record);
    }
    let mut headers = HashMap::from([("x-payload-sha256".to_owned(), sent)]);
    TraceContextPropagator::new().inject_context(&handoff, &mut headers);

    let arrived = payload.clone();
    let received = digest(&arrived);
    let attributes = [
        KeyValue::new("gen_ai.operation.name", "invoke_agent"),
        KeyValue::new("gen_ai.agent.name", "compliance"),
        KeyValue::new("handoff.payload_hash_match", received == headers["x-payload-sha256"]),
        KeyValue::new("handoff.received_payload_sha256", received),
    ];
    let builder = SpanBuilder::from_name("invoke_agent compliance").with_attributes(attributes);
    tracer.build_with_context(builder, &TraceContextPropagator::new().extract(&headers));
}

fn main() {
    let payload: Value =
        serde_json::from_str(include_str!("../../../fixtures/payload-2kb.json")).unwrap();
    let traces = |builder: opentelemetry_sdk::trace::TracerProviderBuilder| {
        global::set_tracer_provider(builder.build())
    };
    traces(SdkTracerProvider::builder().with_span_processor(Discard));
    let tracer = global::tracer("by hand");
    let sampler = EvidenceSampler(opentelemetry_sdk::trace::Sampler::AlwaysOn);
    traces(
        SdkTracerProvider::builder()
            .with_sampler(sampler)
            .with_span_processor(WorkflowStamp(Discard)),
    );
    let logs = SdkLoggerProvider::builder().with_log_processor(Discard).build();
    let logger = logs.logger("by hand");
    Setup::new().attach(&logs).unwrap();

    let run = tracebaton::agent("extraction").principal("user:amara").scope(["read:*"]).start();
    let _current = run.enter();
    let with_sdk = || {
        let handoff = run
            .hand_off("compliance", &payload)
            .shape(Shape::Remote)
            .scope(["read:extracted"])
            .start()
            .unwrap();
        let message = Message::from_headers(handoff.headers()).with_value(payload.clone());
        assert_eq!(
            tracebaton::receive("compliance", &message).start().unwrap().verified(),
            Some(true)
        );
    };
    let ways: [(&str, &dyn Fn()); 3] = [
        ("tracebaton", &with_sdk),
        ("by hand", &|| by_hand(&tracer, Some(&logger), &payload)),
        ("by hand, no start event", &|| by_hand(&tracer, None, &payload)),
    ];
    // The fastest of many short rounds, which a busy machine does not disturb.
    let mut best = [f64::MAX; 3];
    for _ in 0..500 {
        for (best, (_, way)) in best.iter_mut().zip(&ways) {
            let start = Instant::now();
            (0..10).for_each(|_| way());
            *best = best.min(start.elapsed().as_secs_f64() * 1e5);
        }
    }
    for (micros, (name, _)) in best.iter().zip(&ways) {
        println!("{name:24} {micros:6.1} µs  tracebaton takes {:.2}x", best[0] / micros);
    }
}
