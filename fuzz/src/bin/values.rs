#![no_main]

use tracebaton_analysis::explain::{suspects, trail};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_analysis::{Rules, Severity, reconstruct};

thread_local!(static RULES: Rules = Rules::default());

/// A tool's result, what one agent tells another, and what that one does with it.
fn passed_on([result, told, used]: [&str; 3]) -> Scenario {
    let mut scenario = Scenario::new();
    scenario.agent("reader", |s| {
        s.tool("look_up", "{}", result).model(result, told);
        s.agent("payer", |s| s.model(told, used).tool("transfer_funds", used, ""))
    });
    scenario
}

libfuzzer_sys::fuzz_target!(|text: &str| RULES.with(|rules| {
    let mut parts = text.splitn(3, '\0');
    let texts = [(); 3].map(|()| parts.next().unwrap_or_default());
    let scenario = passed_on(texts);
    let (records, findings) = (scenario.records(), scenario.settled(rules).findings);
    let workflow = reconstruct(&records).unwrap();
    suspects(&workflow, rules, &findings);
    trail(&workflow, rules, &findings, texts[2]);

    let findings = passed_on([texts[0]; 3]).settled(rules).findings;
    let alarm = findings.iter().find(|finding| finding.severity > Severity::Info);
    assert!(alarm.is_none(), "text that was passed on unchanged raised {alarm:?}");
}));
