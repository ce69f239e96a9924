//! Measures one decision over 100 policies, from the arguments' JSON to the verdict, on one core.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use tracebaton_control::{Action, Arguments, Attested, Authority, Call, Policies};

const POLICIES: usize = 100;
const ROUNDS: usize = 50_000;
const ARGUMENTS: &str =
    r#"{"amount":2499.5,"currency":"EUR","to":"acct-4471","memo":"Invoice 2027-0042"}"#;

const CONDITIONS: [&str; 4] = [
    "context.arguments.amount > 10000 + NUMBER",
    r#"context.depth >= 3 && context.resource like "send_NUMBER*""#,
    r#"["XNUMBER", "RUB"].contains(context.arguments.currency)"#,
    r#"context.actors.contains("agent-NUMBER") || !context.scope.contains("pay")"#,
];

/// One policy that permits, and 99 that forbid what the call does not do.
fn policies(scope: fn(usize) -> String) -> Result<Policies, Box<dyn Error>> {
    let mut text =
        "permit (principal, action, resource) when { context.chain_attested };".to_owned();
    for number in 1..POLICIES {
        let condition = CONDITIONS[number % 4].replace("NUMBER", &number.to_string());
        text += &format!("forbid ({}) when {{ {condition} }};", scope(number));
    }
    Ok(Policies::load(&[("bench.cedar".into(), text)].into())?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let authority = Authority {
        agent: "billing".into(),
        principal: Some("user:amara".into()),
        actors: vec!["intake".into(), "planner".into()],
        scope: vec!["read:invoices".into(), "pay".into()],
        depth: 2,
        attested: Attested::Chain,
        payload_sha256: None,
    };
    let (action, resource) = (Action::CallTool, "tool-0");
    let call = Call { authority: &authority, action, resource, arguments: None, route: None };
    let cases = [
        (
            "spread over 7 tools",
            policies(|it| format!(r#"principal, action, resource == Tool::"tool-{}""#, it % 7))?,
        ),
        ("all apply to the call", policies(|_| "principal, action, resource".into())?),
    ];
    for (name, policies) in cases {
        let decide = || {
            Arguments::parse(black_box(ARGUMENTS)).map(|it| policies.judge(&call, &it, "default"))
        };
        let time = |_| {
            let started = Instant::now();
            drop(black_box(decide()));
            started.elapsed()
        };
        let mut times: Vec<_> = (0..ROUNDS).map(time).collect();
        times.sort_unstable();
        let (p50, p99, verdict) = (times[ROUNDS / 2], times[ROUNDS / 100 * 99], decide()?.verdict);
        println!("{POLICIES} policies, {name}: {verdict}, p50 {p50:.1?}, p99 {p99:.1?}");
    }
    Ok(())
}
