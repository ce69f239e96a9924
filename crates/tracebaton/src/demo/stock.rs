//! The same fault as in the loan story, in telemetry that nobody instrumented for it.
//!
//! `stock.pb` is the requests of `fixtures/captures/openaiagents-openinference-handoffs-faulty`,
//! end to end: the OpenAI Agents SDK under its stock OpenInference instrumentation.

use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::otlp::protobuf;
use tracebaton_model::{Receipt, Signal};

use super::Run;

pub fn runs() -> Vec<Run> {
    let recorded =
        protobuf::decode(Signal::Traces, include_bytes!("stock.pb"), &Receipt::default());
    let scenario = Scenario::recorded(recorded.expect("the capture is valid").records);
    vec![Run { caption: Some("the same fault, found in a framework's stock telemetry"), scenario }]
}
