//! Rules learned from generated history, tried on the workflows that follow it.

use std::time::Duration;

use fastrand::Rng;
use tracebaton_analysis::learn::Learner;
use tracebaton_analysis::reconstruct;

use super::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    Shortcut,
    Stranger,
    WiderScope,
    TooDeep,
    Loop,
    Slow,
    Retried,
    Lost,
}

/// One of three kinds of workflow, with optional branches, ids in its names and a long tail of
/// latency. A fault is planted in its first handoff, or added after its last.
fn generate(number: u32, fault: Option<Fault>) -> Scenario {
    let mut rng = Rng::with_seed(number.into());
    let (name, mut agents) = match rng.u8(..10) {
        0..5 => (format!("loan-application-{number}"), vec!["intake", "extraction", "compliance"]),
        5..8 => (format!("report {:x}", rng.u128(..)), vec!["planner", "writer", "critic"]),
        _ => {
            ("support".to_owned(), vec!["triage", ["billing", "returns", "sales"][rng.usize(..3)]])
        }
    };
    match agents[0] {
        "intake" if rng.u8(..20) == 0 => agents.push("fraud"),
        "planner" => agents.extend(["writer", "critic"].repeat(rng.usize(..3))),
        _ => {}
    }
    let (first, last) = (agents[0], agents[agents.len() - 1]);
    match fault {
        Some(Fault::Shortcut) => agents.push(first),
        Some(Fault::Stranger) => agents.push("exfiltrator"),
        Some(Fault::TooDeep) => agents.extend(["one", "two", "three", "four", "five", "six"]),
        Some(Fault::Loop) => agents.extend([agents[agents.len() - 2], last].repeat(5)),
        _ => {}
    }
    let mut s = Scenario::numbered(number);
    s.span(&name, |s| {
        for (at, agent) in agents.iter().enumerate() {
            let fault = fault.filter(|_| at == 0);
            s.agent(agent, |s| {
                let Some(next) = agents.get(at + 1) else { return s };
                let own = format!("read:{next} case:{number}");
                let extra = if fault == Some(Fault::WiderScope) { " admin" } else { "" };
                s.handoff(agent, next, |s| s).with("handoff.scope", own + extra);
                s.with(
                    "handoff.attempt",
                    if fault == Some(Fault::Retried) { 5 } else { 1 + i64::from(rng.u8(..9) / 8) },
                )
            });
            let normal: f64 = (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0;
            s.wait(Duration::from_secs_f64(0.8 * normal.exp()));
            match fault {
                Some(Fault::Slow) => s.wait(Duration::from_secs(180)),
                Some(Fault::Lost) => break,
                _ => s,
            };
        }
        s
    });
    s
}

fn learn(history: impl IntoIterator<Item = Scenario>) -> String {
    let mut learner = Learner::default();
    for scenario in history {
        learner.observe(&reconstruct(&scenario.records()).unwrap());
    }
    learner.rules().unwrap()
}

#[test]
fn learned_rules_pass_the_healthy_and_catch_every_planted_fault() {
    let text = learn((0..1000).map(|number| generate(number, None)));
    let learned = rules(&text);
    let flagged =
        (1000..2000).filter(|n| !alarms(&generate(*n, None), &learned).is_empty()).count();
    println!("{text}\nflagged {flagged} of 1000");
    assert!(flagged < 5);
    for (fault, kind) in [
        (Fault::Shortcut, Kind::UnexpectedEdge),
        (Fault::Stranger, Kind::UnknownAgent),
        (Fault::WiderScope, Kind::ScopeWidening),
        (Fault::TooDeep, Kind::Depth),
        (Fault::Loop, Kind::Cycle),
        (Fault::Slow, Kind::SlowHandoff),
        (Fault::Retried, Kind::Retries),
        (Fault::Lost, Kind::OrphanedTask),
    ] {
        for number in 2000..2025 {
            let found = alarms(&generate(number, Some(fault)), &learned);
            assert!(found.iter().any(|it| it.kind == kind), "{fault:?} in {number}: {found:?}");
        }
    }
}

#[test]
fn kinds_that_keep_finding_new_paths_are_learned_together() {
    let wander = |number: u32| {
        let mut agents = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];
        Rng::with_seed(number.into()).shuffle(&mut agents);
        let mut s = Scenario::numbered(number);
        s.span(agents[0], |s| delegations(s, &agents[..5], &plain));
        s
    };
    let learned = rules(&learn((0..1000).map(wander)));
    assert!((1000..1200).all(|number| alarms(&wander(number), &learned).is_empty()));
    let stranger = scenario(|s| s.span("a", |s| delegations(s, &["a", "z"], &plain)));
    assert!(alarms(&stranger, &learned).iter().any(|it| it.kind == Kind::UnexpectedEdge));
}

#[test]
fn faults_in_history_are_set_aside_for_review() {
    let faults = [Fault::Stranger, Fault::WiderScope, Fault::TooDeep, Fault::Slow, Fault::Retried];
    let faulty = || (0..).zip(faults).map(|(number, fault)| generate(number, Some(fault)));
    let one_off = scenario(|s| s.span("odd job", |s| delegations(s, &["x", "y"], &plain)));
    let history = (100..600).map(|number| generate(number, None)).chain(faulty());
    let text = learn(history.chain([one_off.clone()]));
    assert!(text.contains("    # \"exfiltrator\",  # REVIEW: in only 1 workflow\n"), "{text}");
    for scenario in faulty().chain([one_off]) {
        assert_ne!(alarms(&scenario, &rules(&text)), [], "{text}");
    }
}

#[test]
fn any_names_give_a_file_that_reads_back() {
    let names = ["a -> b", "\"\n[[workflow]]\nmax_depth = 0 #", "<x>-", "naïve\\", "→\u{7f}"];
    let run = scenario(|s| s.span("'''\n#", |s| delegations(s, &names, &plain)));
    assert_silent(&run, &rules(&learn([run.clone()])));
}
