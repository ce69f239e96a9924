//! Schemas, required fields, references and shrunken payloads.

use super::*;

fn contract(keys: &str) -> Rules {
    table(&format!("[[workflow.handoff]]\nedge = 'a -> b'\n{keys}"))
}

fn sending(payload: &str) -> Scenario {
    a_to_b(&[("handoff.payload", payload)], &[])
}

/// What the contract check said: a violation's message, `unverified` or `kept`.
fn verdict(scenario: &Scenario, rules: &Rules) -> String {
    let workflow = scenario.settled(rules);
    match workflow.findings.iter().find(|it| it.kind == Kind::ContractViolation) {
        Some(finding) => finding.message.replace("the payload that a handed b ", ""),
        None if workflow.unverified.iter().any(|it| it.check == Kind::ContractViolation) => {
            "unverified".into()
        }
        None => "kept".into(),
    }
}

#[test]
fn required_fields_must_be_there() {
    let rules = contract("required = ['/income/amount', '/income/period']");
    for (payload, expected) in [
        (r#"{"income": {"amount": 0, "period": "annual"}}"#, "kept"),
        (r#"{"income": {"amount": "[card:3f9a1c2b7d4e]", "period": "annual"}}"#, "kept"),
        (r#"{"income": {"amount": 96000}}"#, "lacks /income/period"),
        (r#"{"income": {"amount": 96000, "period": null}}"#, "lacks /income/period"),
        ("income 96,000", "lacks /income/amount"),
        (r#"{"income": "[secret]"}"#, "unverified"),
        (r#"{"income": {"amount": 96"#, "unverified"),
    ] {
        assert_eq!(verdict(&sending(payload), &rules), expected, "{payload}");
    }
}

#[test]
fn a_schema_is_judged_on_what_masking_left_readable() {
    let rules = contract("schema = 'figures.json'");
    let wrong_period = "breaks figures.json#/properties/income/properties/period/enum";
    for (payload, expected) in [
        (r#"{"income": {"amount": 96000, "period": "annual"}}"#, "kept"),
        (r#"{"income": {}, "note": "[email:3f9a1c2b7d4e]"}"#, "kept"),
        (r#"{"income": {"period": "weekly"}}"#, wrong_period),
        (r#"{"income": {}, "contact": "[email:3f9a1c2b7d4e]"}"#, "unverified"),
        (r#"{"income": {}, "name": "[personal:3f9a1c2b7d4e]"}"#, "unverified"),
        (r#"{"income": {"amount": "[card:3f9a1c2b7d4e]"}}"#, "unverified"),
        (r#"{"income": {"period": "weekly"}, "contact": "[secret]"}"#, wrong_period),
        (r#"{"contact": "[secret]"}"#, r#"lacks "income", which figures.json requires"#),
    ] {
        assert_eq!(verdict(&sending(payload), &rules), expected, "{payload}");
    }
    let finding = alarms(&sending(r#"{"income": {"period": "weekly"}}"#), &rules).remove(0);
    assert!(finding.revealed().message.contains(r#"/income/period: "weekly""#));
}

#[test]
fn the_receivers_verdict_stands_in_for_a_payload() {
    let rules = contract("schema = 'figures.json'");
    let judged = |valid| a_to_b(&[], &[("handoff.schema_valid", valid)]);
    assert_eq!(verdict(&a_to_b(&[], &[]), &rules), "unverified");
    assert_eq!(verdict(&judged("true"), &rules), "kept");
    assert_eq!(verdict(&judged("false"), &rules), "failed the receiver's own validation");
}

#[test]
fn an_agent_called_as_a_tool_is_held_to_its_arguments() {
    let calling = |arguments: &str| {
        scenario(|s| {
            s.agent("a", |s| {
                s.tool_around("ask_b", |s| s.agent("b", |s| s))
                    .with("gen_ai.tool.call.arguments", arguments)
            })
        })
    };
    let rules = contract("required = ['/period']");
    assert_eq!(verdict(&calling(r#"{"period": "annual"}"#), &rules), "kept");
    assert_eq!(verdict(&calling(r#"{"input": "{\"period\": \"annual\"}"}"#), &rules), "kept");
    assert_eq!(verdict(&calling(r#"{"input": "96,000"}"#), &rules), "lacks /period");
}

#[test]
fn a_payload_can_be_required_to_go_by_reference() {
    let rules = contract("by_reference = true");
    assert_eq!(verdict(&a_to_b(&[("handoff.payload_ref", "s3://figures/1")], &[]), &rules), "kept");
    assert_eq!(verdict(&sending("{}"), &rules), "was not passed by reference");
}

#[test]
fn a_payload_far_smaller_than_its_source_is_a_note() {
    let found = |source: usize, key: &str, value: &str| {
        let run = scenario(|s| {
            s.agent("a", |s| {
                s.tool("read", "{}", &"word ".repeat(source / 5))
                    .handoff("a", "b", |s| s.agent("b", |s| s))
                    .with("handoff.payload_size", 100)
                    .with(key, value)
            })
        });
        let findings = run.settled(&Rules::default()).findings;
        findings.iter().map(|it| (it.kind, it.severity)).collect::<Vec<_>>()
    };
    assert_eq!(found(5000, "handoff.task_id", "t-1"), [(Kind::PayloadShrank, Severity::Info)]);
    assert_eq!(found(900, "handoff.task_id", "t-1"), []);
    assert_eq!(found(5000, "handoff.payload_ref", "s3://figures/1"), []);
}
