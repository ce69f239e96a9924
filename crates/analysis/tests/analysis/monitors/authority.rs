//! Scopes, principals, tools and policy decisions.

use super::*;

fn each(key: &'static str, values: [&'static str; 2]) -> Scenario {
    scenario(|s| {
        delegations(s, &["a", "b", "c"], &|s, at| {
            s.with(key, values[at]);
        })
    })
}

fn on_edge(keys: &str) -> Rules {
    table(&format!("[[workflow.handoff]]\nedge = 'a -> b'\n{keys}"))
}

#[test]
fn a_receiver_keeps_within_its_grant() {
    let acting =
        |granted, held| a_to_b(&[("handoff.scope", granted)], &[("handoff.effective_scope", held)]);
    let message = "b acted with write:x, which a did not grant";
    assert_raises(
        &acting("read:x", "read:x write:x"),
        &Rules::default(),
        Kind::ScopeWidening,
        message,
    );
    let message = "b acted with read:*, which a did not grant";
    assert_raises(&acting("read:x", "read:*"), &Rules::default(), Kind::ScopeWidening, message);
    assert_silent(&acting("read:*", "read:x read:y"), &Rules::default());
}

#[test]
fn a_grant_keeps_within_the_rules() {
    let rules = on_edge("scope = ['read:*']");
    assert_silent(&a_to_b(&[("handoff.scope", "read:x")], &[]), &rules);
    let message = "a gave b admin, which the rules do not allow on that edge";
    assert_raises(
        &a_to_b(&[("handoff.scope", "read:x admin")], &[]),
        &rules,
        Kind::ScopeWidening,
        message,
    );
    let unrecorded = a_to_b(&[], &[]).settled(&rules);
    assert!(unrecorded.unverified.iter().any(|it| it.check == Kind::ScopeWidening));
}

#[test]
fn a_larger_scope_is_a_note_and_a_different_one_is_nothing() {
    let found = |scopes| each("handoff.scope", scopes).settled(&Rules::default()).findings;
    assert_eq!(found(["read:documents", "read:extracted"]), []);
    assert_eq!(found(["read:x", "read:x"]), []);
    let larger = found(["read:x", "read:x write:x"]);
    assert_eq!((larger[0].kind, larger[0].severity), (Kind::ScopeWidening, Severity::Info));
}

#[test]
fn the_principal_stays_the_same_along_a_chain() {
    let rules = Rules::default();
    assert_silent(&each("handoff.principal", ["user:amara", "user:amara"]), &rules);
    assert_silent(&each("handoff.principal", ["user:amara", ""]), &rules);
    let message = "the task that b handed c went on under a different principal";
    let changed = each("handoff.principal", ["user:amara", "service:root"]);
    assert_raises(&changed, &rules, Kind::PrincipalChanged, message);

    let started_by = |user| {
        let mut run = a_to_b(&[("handoff.principal", "user:omar")], &[]);
        run.with("enduser.id", user);
        run
    };
    let message = "the task that a handed b went on under a different principal";
    assert_raises(&started_by("user:amara"), &rules, Kind::PrincipalChanged, message);
    assert_silent(&started_by("4711"), &rules);
}

#[test]
fn a_receiver_calls_only_the_tools_it_was_given() {
    let calling = |tool: &str, granted: Option<&str>| {
        scenario(|s| {
            s.agent("a", |s| {
                s.tool_around("own_tool", |s| s).handoff("a", "b", |s| {
                    s.agent("b", |s| s.tool_around(tool, |s| s).tool_around(tool, |s| s))
                });
                granted.into_iter().fold(s, |s, tools| s.with("handoff.tools", tools))
            })
        })
    };
    assert_silent(&calling("read_file", Some("read_*")), &Rules::default());
    assert_silent(&calling("shell", None), &Rules::default());
    let message = "b called shell, which a did not grant";
    assert_raises(
        &calling("shell", Some("read_*")),
        &Rules::default(),
        Kind::ToolNotGranted,
        message,
    );

    let rules = on_edge("tools = ['read_file']");
    assert_silent(&calling("read_file", None), &rules);
    let message = "b called shell, which the rules do not allow for a task from a";
    assert_raises(&calling("shell", None), &rules, Kind::ToolNotGranted, message);
}

#[test]
fn a_tool_that_only_hands_off_needs_no_grant() {
    let run = scenario(|s| {
        s.agent("a", |s| {
            s.handoff("a", "b", |s| {
                s.agent("b", |s| {
                    s.tool_around("start_c", |s| s.handoff("b", "c", |s| s.agent("c", |s| s)))
                })
            })
        })
    });
    assert_silent(&run, &on_edge("tools = []"));
}

#[test]
fn a_policy_refusal_is_not_an_agents_own_no() {
    let deciding =
        |fields: &[(&str, &str)]| scenario(|s| s.agent("a", |s| s.event("agent.decision", fields)));
    let refused = [
        ("decision.outcome", "deny"),
        ("decision.policy", "no-mail"),
        ("decision.action", "look_up"),
    ];
    let message = "the policy no-mail refused a the action look_up";
    assert_raises(&deciding(&refused), &Rules::default(), Kind::PolicyDenied, message);
    assert_silent(&deciding(&[("decision.outcome", "allow"), refused[1]]), &Rules::default());
    assert_silent(&deciding(&[refused[0], ("decision.type", "loan_approval")]), &Rules::default());
}
