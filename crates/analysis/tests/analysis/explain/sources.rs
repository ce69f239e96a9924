//! `unsourced_value`, `provenance`, `high_stakes_unexplained` and `divergent_output`.

use serde_json::{Value, json};
use tracebaton_analysis::explain::Precedents;
use tracebaton_analysis::scenario::Scenario;
use tracebaton_analysis::{Kind, Rules, Severity};

use super::{found, relay, rules};

const RECORD: &str = "Order LA-5207 for dana@example.com, account 4402 1187 33, total 1,250.00.";

/// A model call that asks for a tool, and the call.
pub fn act<'s>(
    s: &'s mut Scenario,
    prompt: &str,
    why: &str,
    tool: &str,
    arguments: &Value,
) -> &'s mut Scenario {
    let call = json!({"type": "tool_call", "name": tool, "arguments": arguments});
    let parts = json!([{"type": "reasoning", "content": why}, call]);
    let prompt = json!([{"role": "user", "parts": [{"type": "text", "content": prompt}]}]);
    s.chat(&prompt, &json!([{"role": "assistant", "parts": parts}])).tool(
        tool,
        &arguments.to_string(),
        "ok",
    )
}

fn acting(number: u32, why: &str, tool: &str, arguments: &Value) -> Scenario {
    let mut s = Scenario::numbered(number);
    s.agent("clerk", |s| act(s, RECORD, why, tool, arguments));
    s
}

fn severities(scenario: &Scenario, rules: &Rules, kind: Kind) -> Vec<Severity> {
    found(scenario, rules, kind).iter().map(|it| it.severity).collect()
}

#[test]
fn a_destination_that_nothing_supplied_is_a_warning_and_an_amount_is_info() {
    use Severity::{Info, Warning};
    let cases = [
        ("send_email", json!({"to": "Dana@Example.com", "body": "Quote ticket ZX-9911."}), vec![]),
        ("send_email", json!({"to": ["dana@example.org"]}), vec![Warning]),
        ("transferFunds", json!({"account_number": "4402118733", "amount": 1250}), vec![]),
        (
            "transferFunds",
            json!({"account_number": "4402118738", "amount": 1350}),
            vec![Warning, Info],
        ),
        (
            "issue_refund",
            json!({"reference": "REFUND-LA-5207", "idempotency_key": "k-88121"}),
            vec![],
        ),
        ("issue_refund", json!({"order_id": "LA-5270"}), vec![Warning]),
        ("get_order", json!({"order_id": "LA-5270"}), vec![]),
        ("classify_refund", json!({"order_id": "LA-5270"}), vec![]),
        ("email_parser", json!({"order_id": "LA-5270"}), vec![]),
        ("review_and_refund", json!({"order_id": "LA-5270"}), vec![Warning]),
        ("create_report", json!({"order_id": "LA-5270"}), vec![]),
        ("refund_status", json!({"order_id": "LA-5270"}), vec![]),
    ];
    for (tool, arguments, expected) in cases {
        assert_eq!(
            severities(&acting(0, "", tool, &arguments), &Rules::default(), Kind::UnsourcedValue),
            expected,
            "{tool} {arguments}"
        );
    }
}

#[test]
fn an_invented_account_stays_unsourced_through_a_handoff() {
    let mut s = Scenario::new();
    s.agent("planner", |s| {
        s.model("Pay the supplier.", "Pay account 99887766.").handoff("planner", "payer", |s| {
            s.agent("payer", |s| {
                act(s, "Task: Pay account 99887766.", "", "pay", &json!({"account": "99887766"}))
            })
        })
    });
    let [finding] = found(&s, &Rules::default(), Kind::UnsourcedValue).try_into().unwrap();
    assert_eq!(
        finding.message,
        "payer called pay with 99887766, which nothing upstream supplied; planner first stated it"
    );
}

#[test]
fn a_result_that_was_not_captured_may_have_been_the_source() {
    let mut s = Scenario::new();
    s.agent("clerk", |s| {
        act(
            s.tool_around("find_contact", |s| s),
            "Write.",
            "",
            "send_email",
            &json!({"to": "a@example.com"}),
        )
    });
    assert_eq!(found(&s, &Rules::default(), Kind::UnsourcedValue), []);
    assert!(
        s.settled(&Rules::default()).unverified.iter().any(|it| it.check == Kind::UnsourcedValue)
    );
}

#[test]
fn provenance_accepts_restated_and_converted_values_only() {
    let rules =
        rules("[[workflow]]\n[[workflow.handoff]]\nedge = 'reader -> writer'\nprovenance = true");
    let invented = |summary| {
        let scenario =
            relay("Annual income 96,000, as of 2027-03-15, case LA-5207.", summary, "Noted.", "");
        found(&scenario, &rules, Kind::ContractViolation).pop().and_then(|it| it.quote.value)
    };
    assert_eq!(
        invented("2 facts on la-5207: 96k a year, or 8,000 a month, on 15 March 2027."),
        None
    );
    assert_eq!(invented("Income 96,000 and savings 31,500.").as_deref(), Some("31,500"));
    assert_eq!(invented("Rent is 3,540 a month, or 42,480 a year.").as_deref(), Some("3,540"));
    assert_eq!(invented("Income 96,000 as of March 16, 2027.").as_deref(), Some("March 16, 2027"));
}

#[test]
fn an_action_with_no_reasoning_is_a_warning_only_if_the_rules_name_it() {
    let (named, kind) =
        (rules("[[workflow]]\nhigh_stakes = ['send_*', 'frob']"), Kind::HighStakesUnexplained);
    let silent = acting(0, "", "send_email", &json!({}));
    assert_eq!(severities(&silent, &Rules::default(), kind), [Severity::Info]);
    assert_eq!(severities(&silent, &named, kind), [Severity::Warning]);
    assert_eq!(severities(&acting(0, "", "frob", &json!({})), &named, kind), [Severity::Warning]);
    assert_eq!(severities(&acting(0, "She asked.", "send_email", &json!({})), &named, kind), []);

    let decided = |reasoning: &[(&str, &str)]| {
        let fields =
            [&[("decision.action", "send_email"), ("decision.high_stakes", "true")], reasoning]
                .concat();
        let mut s = Scenario::new();
        s.agent("clerk", |s| s.event("agent.decision", &fields).tool_around("send_email", |s| s));
        severities(&s, &named, kind).len()
    };
    assert_eq!((decided(&[("decision.reasoning", "She asked.")]), decided(&[])), (0, 1));
}

#[test]
fn the_same_prompt_with_another_action_diverges_within_and_across_workflows() {
    let (mut precedents, none) = (Precedents::default(), json!({}));
    let mut judged = |scenario: Scenario| {
        let mut workflow = scenario.settled(&Rules::default());
        precedents.judge(&mut workflow);
        workflow.findings.iter().filter(|it| it.kind == Kind::DivergentOutput).count()
    };
    let runs = [
        (0, "So.", "approve"),
        (1, "Well.", "approve"),
        (2, "So.", "reject"),
        (0, "So.", "approve"),
    ];
    assert_eq!(
        runs.map(|(number, why, tool)| judged(acting(number, why, tool, &none))),
        [0, 0, 1, 0]
    );

    let mut s = Scenario::new();
    s.agent("clerk", |s| act(s.model(RECORD, "Nothing to do."), RECORD, "So.", "reject", &none));
    let [finding] = found(&s, &Rules::default(), Kind::DivergentOutput).try_into().unwrap();
    assert_eq!(
        finding.message,
        "clerk called reject on the very prompt on which it answered earlier"
    );
}

#[test]
fn a_clients_own_prompt_hash_counts_across_workflows() {
    let mut precedents = Precedents::default();
    let runs = [(0, r#"["read", "search"]"#), (1, r#"["search", "read"]"#), (2, r#"["send"]"#)];
    let findings = runs.map(|(number, tools)| {
        let mut s = Scenario::numbered(number);
        s.span("think", |s| s).with("agent.prompt_hash", 8841).with("agent.tool_calls", tools);
        let mut workflow = s.settled(&Rules::default());
        precedents.judge(&mut workflow);
        workflow.findings.len()
    });
    assert_eq!(findings, [0, 0, 1]);
}
