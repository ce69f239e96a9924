//! The dropped "annual", in the stock telemetry of real frameworks.

use tracebaton_analysis::explain::{How, case, reasons, suspects, trail};
use tracebaton_analysis::{Kind, Moment, Rules, Severity, analyze, join, reconstruct};

use crate::reconstruction::each_capture;

#[test]
fn a_visible_fault_is_blamed_on_its_leg_or_on_the_agent_that_saw_the_original() {
    each_capture(|name, expected, records| {
        let (fault, rules) = (&expected["fault"], Rules::default());
        let workflows = join::group(records).into_iter().filter_map(|it| analyze(&it, &rules));
        let findings: Vec<_> = workflows.flat_map(|it| it.at(Moment::SETTLED).findings).collect();
        let ours = [Kind::MeaningChanged, Kind::UnsourcedValue, Kind::DivergentOutput];
        let findings: Vec<_> = findings.into_iter().filter(|it| ours.contains(&it.kind)).collect();
        if fault["visible"] != true || expected["recoverable"] == false {
            return assert!(
                findings.iter().all(|it| it.severity == Severity::Info && !fault.is_null()),
                "{name}: {findings:#?}"
            );
        }
        let [finding] = &findings[..] else { panic!("{name}: {findings:#?}") };
        let quote =
            [&finding.quote.value, &finding.quote.was, &finding.quote.became].map(Option::as_deref);
        assert_eq!(quote, ["96,000", "annual", "monthly"].map(Some), "{name}");
        assert_eq!(finding.agent.as_deref(), Some("recommender"), "{name}");
        assert!(!finding.message.contains("96") && !finding.message.contains("annual"), "{name}");
        let message = finding.quote.message.as_deref().unwrap();
        assert!(
            message.starts_with("96,000 was annual when extract_figures returned it; extraction"),
            "{name}: {message}"
        );
        let leg = [&finding.sender, &finding.receiver].map(Option::as_deref);
        let is_agents =
            fault["receiver_also_saw_original"] == true && message.contains("could still see");
        assert_eq!(
            leg,
            ["sender", "receiver"].map(|end| fault[end].as_str().filter(|_| !is_agents)),
            "{name}: {message}"
        );
    });
}

#[test]
fn the_value_the_email_and_the_culprit_can_each_be_explained() {
    each_capture(|name, expected, records| {
        if expected["fault"]["visible"] != true || expected["recoverable"] == false {
            return;
        }
        let (records, rules) =
            (join::group(records).into_iter().max_by_key(Vec::len).unwrap(), Rules::default());
        let (workflow, findings) =
            (reconstruct(&records).unwrap(), analyze(&records, &rules).unwrap().findings);

        let trail = trail(&workflow, &rules, &findings, "96k");
        let source = &trail.appearances[0];
        assert_eq!(
            (source.how, &source.qualifiers[..]),
            (How::Returned, &["annual".to_owned()][..]),
            "{name}"
        );
        assert!(
            trail.agents.contains(&"recommender".into()) && trail.findings.len() == 1,
            "{name}"
        );
        let email = trail.actions.iter().find(|it| it.place.name == "send_decision_email");
        let email = email
            .filter(|it| it.direct && it.high_stakes)
            .unwrap_or_else(|| panic!("{name}: {trail:#?}"));

        let at = workflow.find_step(&email.place.step_id.to_string()).unwrap();
        let reasons = reasons(&workflow, &rules, &findings, at);
        assert_eq!(reasons.chain.last().unwrap().receiver_name(), "recommender", "{name}");
        if let Some(request) = reasons.asked_by.filter(|it| !it.content.input.is_empty()) {
            assert_eq!(request.chosen, ["send_decision_email"], "{name}");
            let case = case(&workflow, at).unwrap();
            assert!(
                case.tools.iter().any(|it| it.name == "send_decision_email"
                    && it.parameters["properties"]["body"].is_object()),
                "{name}: {:#?}",
                case.tools
            );
            assert!(case.answers.iter().any(|it| it.is_same(&case.original[0].calls[0])), "{name}");
        }

        let first = suspects(&workflow, &rules, &findings).suspects.remove(0).place.agent;
        let finding = findings.iter().find(|it| it.kind == Kind::MeaningChanged).unwrap();
        assert_eq!(first, finding.sender.clone().or(finding.agent.clone()), "{name}");
    });
}
