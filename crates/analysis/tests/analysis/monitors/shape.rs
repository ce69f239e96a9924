//! Depth, cycles, edges and unknown agents.

use std::collections::BTreeSet;

use tracebaton_analysis::{Due, analyze};
use tracebaton_model::SpanKind;

use super::*;

const TEN: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];

fn hash(number: usize) -> String {
    format!("{number:064x}")
}

fn drafts(s: &mut Scenario, at: usize) {
    s.with("handoff.payload_sha256", hash(at + 1));
}

fn going_round(ring: &[&'static str], rounds: usize) -> Vec<&'static str> {
    ring.iter().copied().cycle().take(ring.len() * rounds + 1).collect()
}

#[test]
fn depth_counts_waiting_senders_unless_the_rules_set_it() {
    let deep = scenario(|s| delegations(s, &TEN, &plain));
    let message = "handoffs went 9 deep; i's was the first past the limit of 8";
    assert_raises(&deep, &Rules::default(), Kind::Depth, message);
    assert_silent(&scenario(|s| delegations(s, &TEN[..9], &plain)), &Rules::default());

    let pipeline = scenario(|s| switches(s, &TEN, &plain));
    assert_silent(&pipeline, &Rules::default());
    assert_silent(&pipeline, &table("max_depth = 9"));
    let message = "handoffs went 9 deep; e's was the first past the limit of 4";
    assert_raises(&pipeline, &table("max_depth = 4"), Kind::Depth, message);
}

#[test]
fn a_deep_chain_is_one_finding_from_the_moment_it_shows() {
    let records = scenario(|s| delegations(s, &TEN, &plain)).records();
    let mut ids = BTreeSet::new();
    for arrived in 10..=records.len() {
        let workflow = analyze(&records[..arrived], &table("max_depth = 3")).unwrap();
        let finding = workflow.findings.iter().find(|it| it.kind == Kind::Depth).unwrap();
        assert_eq!(finding.due, Due::Now);
        ids.insert(finding.id);
    }
    assert_eq!(ids.len(), 1);
}

#[test]
fn limits_wait_for_the_name_that_selects_them() {
    let long = scenario(|s| s.span("research-7", |s| delegations(s, &TEN, &plain)));
    let rules = table("match = 'research-*'\nmax_depth = 20");
    assert_silent(&long, &rules);
    let rootless = analyze(long.clone().lost().records().as_slice(), &rules).unwrap();
    assert!(rootless.findings.iter().all(|finding| finding.due != Due::Now));
}

#[test]
fn a_ring_is_a_cycle_past_its_rounds() {
    let rules = Rules::default();
    for ring in [&["writer", "critic"][..], &["a", "b", "c"]] {
        assert_silent(&scenario(|s| switches(s, &going_round(ring, 3), &drafts)), &rules);
        let endless = scenario(|s| switches(s, &going_round(ring, 6), &drafts));
        let path = going_round(ring, 1).join(" -> ");
        let message = format!("a task went round {path} more than 3 times in a row");
        assert_raises(&endless, &rules, Kind::Cycle, &message);
        assert_silent(&endless, &table("max_rounds = 6"));
    }
    let nested = scenario(|s| delegations(s, &going_round(&["a", "b"], 3), &drafts));
    let message = "a task went round a -> b -> a more than 2 times in a row";
    assert_raises(&nested, &table("max_rounds = 2"), Kind::Cycle, message);
}

#[test]
fn twice_round_is_a_cycle_if_nothing_changed() {
    let twice = |payload: &dyn Fn(usize) -> String| {
        scenario(|s| {
            switches(s, &going_round(&["a", "b"], 2), &|s, at| {
                s.with("handoff.payload_sha256", payload(at));
            })
        })
    };
    let message = "a task went round a -> b -> a twice with an unchanged payload";
    assert_raises(&twice(&|at| hash(at % 2 + 1)), &Rules::default(), Kind::Cycle, message);
    let same_verdict_on_new_drafts = |at: usize| hash(if at % 2 == 1 { 99 } else { at + 1 });
    assert_silent(&twice(&same_verdict_on_new_drafts), &Rules::default());
    let empty_object = "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a";
    assert_silent(&twice(&|_| empty_object.to_owned()), &Rules::default());
}

#[test]
fn a_busy_supervisor_is_no_cycle_but_a_stuck_one_is() {
    let supervise = |payload: fn(usize) -> usize| {
        scenario(|s| {
            s.agent("boss", |s| {
                for job in 0..30 {
                    s.handoff("boss", "worker", |s| s.agent("worker", |s| s));
                    drafts(s, payload(job));
                }
                s
            })
        })
    };
    assert_silent(&supervise(|job| job), &Rules::default());
    let message =
        "a task went round boss -> worker -> boss again and again with an unchanged payload";
    assert_raises(&supervise(|_| 1), &Rules::default(), Kind::Cycle, message);

    let turns = ["x", "y", "x", "y", "x", "y", "x", "y", "y", "y", "y", "y", "z"];
    let agents: Vec<_> = turns.iter().flat_map(|worker| ["boss", worker]).collect();
    assert_silent(&scenario(|s| switches(s, &agents, &drafts)), &Rules::default());
}

#[test]
fn a_long_chat_that_returns_to_triage_is_no_cycle() {
    let chat = scenario(|s| {
        for turn in 0..12 {
            s.trace(|s| {
                switches(s, &["triage", "billing", "triage"], &|s, at| drafts(s, 2 * turn + at))
                    .with("workflow.id", "chat-4711")
            });
        }
        s
    });
    assert_eq!(chat.settled(&Rules::default()).handoffs.len(), 24);
    assert_silent(&chat, &Rules::default());
}

#[test]
fn only_listed_edges_are_expected() {
    let run = scenario(|s| delegations(s, &["a", "b", "c"], &plain));
    assert_silent(&run, &table("edges = ['a -> b', 'b -> *']"));
    assert_silent(&run, &table("match = 'other'\nedges = []"));
    let message = "b handed off to c, which the rules do not allow";
    assert_raises(&run, &table("edges = ['a -> b', 'c -> b']"), Kind::UnexpectedEdge, message);
}

#[test]
fn an_edge_deduced_from_order_waits_for_the_agents_in_between() {
    let without_b = scenario(|s| {
        s.span("run", |s| s.agent("a", |s| s).agent("b", |s| s).lost().agent("c", |s| s))
    });
    let workflow = analyze(&without_b.records(), &table("edges = ['a -> b', 'b -> c']")).unwrap();
    assert!(workflow.findings.iter().all(|finding| finding.due != Due::Now));
}

#[test]
fn an_agent_called_as_a_tool_is_judged_before_its_caller_ends() {
    let mut running = scenario(|s| {
        s.agent("a", |s| {
            s.tool_around("ask", |s| s.agent("b", |s| s)).with("gen_ai.agent.name", "a")
        })
    });
    let workflow = analyze(&running.lost().records(), &table("edges = []")).unwrap();
    let finding = workflow.findings.iter().find(|it| it.kind == Kind::UnexpectedEdge).unwrap();
    assert_eq!(finding.due, Due::Now);
}

#[test]
fn an_agent_outside_the_list_is_unknown() {
    let run = scenario(|s| delegations(s, &["a", "b", "a", "b"], &plain));
    assert_silent(&run, &rules("known_agents = ['a', 'b']"));
    assert_silent(&run, &Rules::default());
    let message = "b ran, and is not a known agent";
    assert_raises(&run, &rules("known_agents = ['a']"), Kind::UnknownAgent, message);

    let silent_sender = scenario(|s| s.handoff("ghost", "a", |s| s.agent("a", |s| s)));
    let message = "a handoff names ghost, which is not a known agent";
    assert_raises(&silent_sender, &rules("known_agents = ['a']"), Kind::UnknownAgent, message);
}

#[test]
fn a_service_that_only_calls_or_is_called_is_unknown() {
    let known = rules("known_agents = ['a']");
    fn call(s: &mut Scenario) -> &mut Scenario {
        s.span("POST", |s| s.service("shadow", |s| s.span("POST /run", |s| s)))
    }
    let callee = scenario(|s| s.agent("a", call));
    let message = "an agent called the service shadow, which is not known";
    assert_raises(&callee, &known, Kind::UnknownAgent, message);
    assert_silent(&callee, &rules("known_agents = ['a', 'shadow']"));
    let peer = scenario(|s| s.agent("a", |s| s.span("POST", |s| s).with("peer.service", "shadow")));
    assert_raises(&peer, &known, Kind::UnknownAgent, message);
    assert_silent(&scenario(|s| s.agent("a", |s| s.tool_around("search", call))), &known);
    assert_silent(&scenario(|s| s.agent("a", |s| call(s).with("db.system", "redis"))), &known);

    let called_from = |entry: SpanKind| {
        scenario(|s| {
            s.service("outside", |s| {
                s.span("entry", |s| {
                    s.span("POST", |s| s.service("app", |s| s.agent("a", |s| s)))
                        .edit(|span| span.kind = SpanKind::Client)
                })
                .edit(|span| span.kind = entry)
            })
        })
    };
    let message = "the service outside called an agent, and is not known";
    assert_raises(&called_from(SpanKind::Internal), &known, Kind::UnknownAgent, message);
    assert_silent(&called_from(SpanKind::Server), &known);
}
