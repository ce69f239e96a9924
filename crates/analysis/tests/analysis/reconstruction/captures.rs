//! Telemetry recorded from real frameworks, against what each run is known to have done.

use serde_json::Value;
use tracebaton_analysis::reconstruct::StepKind;
use tracebaton_analysis::{Kind, Leg, Severity, State, join, reconstruct};

use super::{capture_folders, records_in, workflows};

pub fn each_capture(mut test: impl FnMut(&str, &Value, Vec<tracebaton_model::Record>)) {
    let folders = capture_folders();
    assert!(folders.len() > 80);
    for folder in folders {
        let expected = std::fs::read(folder.join("expected.json")).unwrap();
        let name = folder.file_name().unwrap().to_str().unwrap();
        test(name, &serde_json::from_slice(&expected).unwrap(), records_in(&folder));
    }
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect()
}

#[test]
fn each_gives_its_agents_handoffs_and_model_calls() {
    each_capture(|name, expected, records| {
        let found = workflows(records);
        let calls: u64 = found.iter().map(|it| it.usage.model_calls).sum();
        assert_eq!(expected["model_calls"], calls, "{name}");
        let agents: Vec<_> = found.iter().flat_map(|it| &it.agents).map(|it| &it.name).collect();
        assert_eq!(agents, texts(&expected["agents"]), "{name}");
        if expected["recoverable"] == false {
            let says_why = |it: &tracebaton_analysis::Workflow| {
                it.findings.iter().any(|it| it.kind == Kind::BrokenChain)
            };
            return assert!(found.len() == agents.len() && found.iter().all(says_why), "{name}");
        }
        assert_eq!(expected["workflows"], found.len(), "{name}");
        let hops = found[0].handoffs.iter().map(|it| {
            serde_json::json!({"sender": it.sender, "receiver": it.receiver, "shape": it.shape})
        });
        assert_eq!(hops.collect::<Value>(), expected["handoffs"], "{name}");
        assert_eq!((found[0].state, found[0].error_count), (State::Completed, 0), "{name}");
    });
}

#[test]
fn a_clean_run_has_no_warning_and_a_loop_or_a_swapped_payload_is_found() {
    each_capture(|name, expected, records| {
        let findings = workflows(records).into_iter().flat_map(|it| it.findings);
        let grave: Vec<_> = findings.filter(|it| it.severity > Severity::Info).collect();
        if expected["loop"] == true {
            assert_eq!(grave.iter().map(|it| it.kind).collect::<Vec<_>>(), [Kind::Cycle], "{name}");
        } else if expected["fault"].is_null() && expected["recoverable"] != false {
            assert_eq!(grave, [], "{name}");
        } else if name.starts_with("plain-handoff") {
            let [finding] = &grave[..] else { panic!("{name}: {grave:?}") };
            assert_eq!(finding.kind, Kind::SourceMismatch, "{name}");
            assert_eq!(expected["fault"]["sender"], finding.sender.as_deref().unwrap(), "{name}");
        }
    });
}

#[test]
fn tool_calls_are_counted_once_with_their_arguments_and_results() {
    each_capture(|name, expected, records| {
        // These programs trace no tools.
        if name.starts_with("plain-workflowid") {
            return;
        }
        let (own_tools, mut called) = (texts(&expected["tool_calls"]), Vec::new());
        for group in join::group(records) {
            let workflow = reconstruct(&group).unwrap();
            for (at, step) in workflow.each_step().filter(|(_, it)| it.kind == StepKind::ToolCall) {
                if own_tools.contains(&step.name) {
                    called.push((step.start, step.name.to_owned()));
                    let content = workflow.content(at);
                    let is_whole = content.arguments().is_some_and(|it| it.starts_with('{'))
                        && content.result().is_some();
                    assert!(
                        step.run.is_some() && (is_whole || name.starts_with("plain")),
                        "{name}: {content:?}"
                    );
                }
            }
        }
        called.sort();
        assert_eq!(called.into_iter().map(|it| it.1).collect::<Vec<_>>(), own_tools, "{name}");
    });
}

#[test]
fn the_lossy_words_are_what_was_carried() {
    each_capture(|name, expected, records| {
        let fault = &expected["fault"];
        if fault["visible"] != true || expected["recoverable"] == false || name.starts_with("plain")
        {
            return;
        }
        let group = join::group(records).into_iter().max_by_key(Vec::len).unwrap();
        let workflow = reconstruct(&group).unwrap();
        let legs = workflow.each_hop().flat_map(|(at, _)| [(at, Leg::Request), (at, Leg::Result)]);
        let mut legs = legs.filter(|(at, leg)| {
            let (from, to) = workflow.ends(*at, *leg);
            fault["sender"] == from.unwrap().as_str() && fault["receiver"] == to.unwrap().as_str()
        });
        let (at, leg) = legs.next().unwrap();
        let carried: String =
            workflow.carried(at, leg).iter().map(|it| it.text.replace(',', "")).collect();
        let [value, lost] = ["value", "lost"].map(|key| fault[key].as_str().unwrap());
        assert!(
            carried.contains(value) && !carried.to_lowercase().contains(lost),
            "{name}: {carried}"
        );
    });
}
