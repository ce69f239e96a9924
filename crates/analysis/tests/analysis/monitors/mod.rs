//! The checks that watch handoffs: each has a workflow that raises it, and near misses.

mod arriving;
mod authority;
mod contracts;
mod deadlines;
mod learning;
mod shape;

use tracebaton_analysis::scenario::Scenario;
use tracebaton_analysis::{Finding, Kind, Rules, Severity};

const FIGURES: &str = r#"{
  "type": "object",
  "required": ["income"],
  "properties": {
    "income": {"properties": {"amount": {"type": "number"}, "period": {"enum": ["annual", "monthly"]}}},
    "contact": {"type": "string", "pattern": "@"},
    "name": {"type": "string"}
  }
}"#;

fn rules(text: &str) -> Rules {
    Rules::parse(text, |_| Ok::<_, String>(FIGURES.to_owned())).unwrap()
}

/// Rules for every workflow.
fn table(keys: &str) -> Rules {
    rules(&format!("[[workflow]]\n{keys}"))
}

fn scenario(build: impl FnOnce(&mut Scenario) -> &mut Scenario) -> Scenario {
    let mut scenario = Scenario::new();
    build(&mut scenario);
    scenario
}

fn alarms(scenario: &Scenario, rules: &Rules) -> Vec<Finding> {
    let findings = scenario.settled(rules).findings.into_iter();
    findings.filter(|finding| finding.severity > Severity::Info).collect()
}

#[track_caller]
fn assert_silent(scenario: &Scenario, rules: &Rules) {
    assert_eq!(alarms(scenario, rules), []);
}

#[track_caller]
fn assert_raises(scenario: &Scenario, rules: &Rules, kind: Kind, message: &str) {
    let found = alarms(scenario, rules);
    let found: Vec<_> = found.iter().map(|it| (it.kind, it.message.as_str())).collect();
    assert_eq!(found, [(kind, message)]);
}

/// Each agent delegates to the next. `describe` is given each handoff's record and number.
fn delegations<'s>(
    s: &'s mut Scenario,
    agents: &[&str],
    describe: &impl Fn(&mut Scenario, usize),
) -> &'s mut Scenario {
    fn from<'s>(
        s: &'s mut Scenario,
        agents: &[&str],
        at: usize,
        describe: &impl Fn(&mut Scenario, usize),
    ) -> &'s mut Scenario {
        s.agent(agents[at], |s| {
            if let Some(next) = agents.get(at + 1) {
                s.handoff(agents[at], next, |s| from(s, agents, at + 1, describe));
                describe(s, at);
            }
            s
        })
    }
    from(s, agents, 0, describe)
}

/// Each agent hands over to the next and drops out.
fn switches<'s>(
    s: &'s mut Scenario,
    agents: &[&str],
    describe: &impl Fn(&mut Scenario, usize),
) -> &'s mut Scenario {
    s.span("run", |s| {
        for (at, agent) in agents.iter().enumerate() {
            s.agent(agent, |s| {
                if let Some(next) = agents.get(at + 1) {
                    describe(s.handoff(agent, next, |s| s), at);
                }
                s
            });
        }
        s
    })
}

fn plain(_: &mut Scenario, _: usize) {}

/// One handoff from `a` to `b`, with attributes on the sender's record and on the receiver's.
fn a_to_b(sent: &[(&str, &str)], received: &[(&str, &str)]) -> Scenario {
    fn with<'s>(s: &'s mut Scenario, attributes: &[(&str, &str)]) -> &'s mut Scenario {
        attributes.iter().fold(s, |s, (key, value)| s.with(key, *value))
    }
    scenario(|s| {
        s.agent("a", |s| with(s.handoff("a", "b", |s| with(s.agent("b", |s| s), received)), sent))
    })
}
