use std::{
    collections::HashMap,
    sync::{Mutex, Once},
    thread,
};

use opentelemetry::{InstrumentationScope, global, logs::AnyValue, trace::Status};
use opentelemetry_sdk::{
    error::OTelSdkResult,
    logs::{LogProcessor, SdkLogRecord, SdkLoggerProvider},
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use serde::Deserialize;
use serde_json::json;
use tracebaton::{
    AgentRun, Error, Handoff, Message, Setup, Shape, TaskState, payload_sha256, receive,
};

static SPANS: Mutex<Vec<SpanData>> = Mutex::new(Vec::new());
static LOGS: Mutex<Vec<SdkLogRecord>> = Mutex::new(Vec::new());

#[derive(Debug)]
struct Memory;

impl SpanExporter for Memory {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        SPANS.lock().unwrap().extend(batch);
        Ok(())
    }
}

impl LogProcessor for Memory {
    fn emit(&self, record: &mut SdkLogRecord, _: &InstrumentationScope) {
        LOGS.lock().unwrap().push(record.clone());
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }
}

/// Tests share the application's own providers, and each has a workflow.
fn sender(workflow: &str) -> AgentRun {
    static ATTACHED: Once = Once::new();
    ATTACHED.call_once(|| {
        global::set_tracer_provider(
            SdkTracerProvider::builder().with_simple_exporter(Memory).build(),
        );
        Setup::new()
            .attach(&SdkLoggerProvider::builder().with_log_processor(Memory).build())
            .unwrap();
    });
    tracebaton::agent("a").workflow(workflow).principal("user:amara").scope(["read:*"]).start()
}

fn delivered(handoff: &Handoff) -> Message {
    Message::from_envelope(handoff.envelope().unwrap().as_bytes()).unwrap()
}

fn spans(workflow: &str, name: &str) -> Vec<(HashMap<String, String>, Status)> {
    let spans = SPANS.lock().unwrap();
    let read = |span: &SpanData| {
        span.attributes.iter().map(|a| (a.key.to_string(), a.value.to_string())).collect()
    };
    let named =
        spans.iter().filter(|span| span.name == name).map(|span| (read(span), span.status.clone()));
    named
        .filter(|(attributes, _): &(HashMap<_, _>, _)| attributes["workflow.id"] == workflow)
        .collect()
}

fn logged(workflow: &str, key: &str) -> Vec<String> {
    let text = |record: &SdkLogRecord, key: &str| {
        record.attributes_iter().find_map(|(name, value)| match value {
            AnyValue::String(text) if name.as_str() == key => Some(text.to_string()),
            _ => None,
        })
    };
    let logs = LOGS.lock().unwrap();
    logs.iter()
        .filter(|log| text(log, "workflow.id").unwrap() == workflow)
        .filter_map(|log| text(log, key))
        .collect()
}

#[test]
fn scope_only_narrows_unless_widened() {
    let run = sender("scope");
    let refused = run.hand_off("b", "go").scope(["read:x", "write:x"]).start();
    assert!(matches!(refused, Err(Error::Scope(excess)) if excess == ["write:x"]));
    let widened = run.hand_off("b", "go").scope(["write:x"]).widen().start().unwrap();
    assert_eq!(receive("b", &delivered(&widened)).start().unwrap().scope().unwrap(), ["write:x"]);

    let narrow = run.hand_off("b", "go").scope(["read:x"]).start().unwrap();
    let holding_more =
        receive("b", &delivered(&narrow)).scope(["read:*", "write:x"]).start().unwrap();
    assert_eq!(holding_more.scope().unwrap(), ["read:x"]);
}

#[test]
fn an_artifact_is_checked_by_hash_and_schema() {
    #[derive(Deserialize)]
    struct Figures {
        period: String,
    }
    let run = sender("artifact");
    let check = |sent: &str, stored: &str| {
        let artifact: serde_json::Value = serde_json::from_str(sent).unwrap();
        let handoff = run.hand_off("b", &artifact).reference("store:1").start().unwrap();
        assert!(!handoff.envelope().unwrap().contains("96000"));
        assert_eq!(delivered(&handoff).payload_ref().unwrap(), "store:1");
        let message = delivered(&handoff).with_body(stored.as_bytes());
        let _run = receive("b", &message).schema::<Figures>().strict().start()?;
        message.payload::<Figures>().map(|figures| figures.period)
    };
    let (whole, bare) = (r#"{"period": "annual", "income": 96000}"#, r#"{"income": 96000}"#);
    assert_eq!(check(whole, whole).unwrap(), "annual");
    assert!(matches!(check(whole, bare), Err(Error::Mismatch)));
    assert!(matches!(check(bare, bare), Err(Error::Schema)));
    assert_eq!(logged("artifact", "task.state"), ["rejected", "rejected"]);
}

#[test]
fn a_retry_keeps_its_id_and_a_summary_names_its_source() {
    let run = sender("retry");
    let first = run.hand_off("b", "brief").start().unwrap();
    assert_eq!(
        logged("retry", "handoff.id"),
        [first.id()],
        "the start is recorded before the span ends"
    );
    first.fail("timed out reading secret");
    drop(run.hand_off("b", "brief").summary_of("the whole").retry_of(&first).start().unwrap());

    let [(one, failed), (two, fine)] = &spans("retry", "agent.handoff")[..] else {
        panic!("two attempts")
    };
    assert_eq!((failed, fine), (&Status::error("str"), &Status::Unset));
    assert_eq!((&one["handoff.id"], &*two["handoff.attempt"]), (&two["handoff.id"], "2"));
    assert_eq!(two["handoff.derived_from_sha256"], payload_sha256("the whole").unwrap());
}

#[test]
fn a_working_task_ends_with_its_run_and_a_parked_one_does_not() {
    let run = sender("states");
    let message = delivered(&run.hand_off("b", &json!(null)).shape(Shape::Queue).start().unwrap());
    receive("b", &message).start().unwrap().state(TaskState::Working);
    receive("b", &message).start().unwrap().state(TaskState::InputRequired);
    let crashed = thread::spawn(move || {
        let run = receive("b", &message).start().unwrap();
        run.state(TaskState::Working);
        panic!("the agent crashes");
    });
    assert!(crashed.join().is_err());
    assert_eq!(
        logged("states", "task.state"),
        ["working", "completed", "input-required", "working", "failed"]
    );
    assert_eq!(spans("states", "invoke_agent b")[2].1, Status::error("panic"));
}

#[test]
fn an_external_receiver_is_not_told_whose_work_it_is() {
    let envelope =
        sender("external").hand_off("vendor", "go").external().start().unwrap().envelope().unwrap();
    assert!(!envelope.contains("amara") && !envelope.contains("read:"), "{envelope}");
    assert_eq!(spans("external", "agent.handoff")[0].0["handoff.principal"], "user:amara");
    assert_eq!(spans("external", "invoke_agent a")[0].0["workflow.name"], "external");
}

#[test]
fn switching_back_returns_to_the_earlier_depth() {
    let mut run = sender("ping-pong");
    for (name, depth) in [("b", 1), ("a", 0), ("b", 1), ("c", 2)] {
        let message = delivered(&run.hand_off(name, "go").shape(Shape::Switch).start().unwrap());
        run = receive(name, &message).start().unwrap();
        assert_eq!(run.depth(), depth);
    }
}

#[test]
fn log_fields_follow_the_context_to_another_thread() {
    let run = sender("logs");
    let context = run.context();
    let fields =
        thread::spawn(move || (context.attach(), tracebaton::log_fields()).1).join().unwrap();
    assert!(fields.to_string().starts_with(r#"agent="a" span_id=""#));
    assert_eq!((&*fields.0["workflow.id"], fields.0["trace_id"].len()), ("logs", 32));
    assert!(tracebaton::log_fields().0.is_empty());
}
