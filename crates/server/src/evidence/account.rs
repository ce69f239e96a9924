//! `account.html`: what happened and on whose authority, for someone reading it on paper.
//!
//! It is one file that loads nothing and runs nothing. `html!` escapes all that it is given.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use tracebaton_analysis::reconstruct::{HopIx, PartKind, StepKind};
use tracebaton_analysis::{
    Attested, Authority, Finding, Handoff, HandoffId, HandoffOrigin, Leg, Payload, Reconstruction,
    Severity, StepView, Verdict,
};
use tracebaton_ledger::bundle::{About, Sealed};
use tracebaton_ledger::{Entry, PublicKey};
use tracebaton_model::Text;
use tracebaton_store::Exhibit;

use super::words::{self, clock, count, date, excerpt};

pub struct Account<'a> {
    pub exhibit: &'a Exhibit,
    pub reading: Option<&'a Reconstruction<'a>>,
    pub steps: &'a [StepView],
    about: &'a About,
    key: &'a PublicKey,
    /// The gravest first, each with the number that the account gives it.
    pub findings: Vec<Numbered<'a, Finding>>,
    pub handoffs: HashMap<HandoffId, Numbered<'a, Handoff>>,
    hops: HashMap<HandoffId, HopIx>,
}

pub type Numbered<'a, T> = (&'a T, usize);

impl<'a> Account<'a> {
    pub fn new(
        exhibit: &'a Exhibit,
        reading: Option<&'a Reconstruction<'a>>,
        steps: &'a [StepView],
        about: &'a About,
        key: &'a PublicKey,
    ) -> Self {
        let workflow = &exhibit.workflow;
        let findings =
            workflow.findings.iter().sorted_by_key(|it| Reverse(it.severity)).zip(1..).collect();
        let handoffs = workflow.handoffs.iter().zip(1..).map(|it| (it.0.id, it)).collect();
        let hops = reading.iter().flat_map(|reading| reading.each_hop());
        let hops = hops.map(|(at, hop)| (hop.handoff.id, at)).collect();
        Self { exhibit, reading, steps, about, key, findings, handoffs, hops }
    }

    pub fn render(&self) -> String {
        let workflow = &self.exhibit.workflow;
        let footer =
            format!("@page {{ @bottom-left {{ content: \"Workflow {}\" }} }}", workflow.id);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy"
                        content="default-src 'none'; style-src 'unsafe-inline'";
                    title { "Evidence: " (workflow.name) }
                    style { (PreEscaped(include_str!("account.css"))) (PreEscaped(footer)) }
                }
                body {
                    header { p.kicker { "Account of a multi-agent workflow" } h1 { (workflow.name) } }
                    (self.summary())
                    h2 { "1. Findings" } (self.findings())
                    h2 { "2. Who handed what to whom, and on whose authority" } (self.handoffs())
                    h2 { "3. Decisions" } (self.decisions())
                    h2 { "4. Every step" } (self.timeline())
                    h2 { "5. Rules in force" } (self.rules())
                    h2 { "6. How far this can be relied on" } (self.integrity())
                }
            }
        };
        page.into_string()
    }

    fn summary(&self) -> Markup {
        let (workflow, about) = (&self.exhibit.workflow, self.about);
        let worst = self.findings.first().map(|it| it.0).filter(|it| it.severity > Severity::Info);
        let total =
            |severity| workflow.findings.iter().filter(|it| it.severity == severity).count();
        let agents = workflow.agents.iter().map(|agent| match &agent.version {
            Some(version) => format!("{} ({version})", agent.name),
            None => agent.name.to_string(),
        });
        html! {
            section.summary.(worst.map_or("clear".into(), |it| it.severity.to_string())) {
                p {
                    (count(workflow.agents.len(), "agent")) " worked on this task"
                    @if let Some(principal) = &workflow.principal { " on behalf of " b { (principal) } }
                    ", with " (count(workflow.handoffs.len(), "handoff")) " between them. "
                    (words::ending(workflow.state))
                    @match workflow.error_count {
                        0 => " No step reported a failure.",
                        failed => { " " (count(failed, "step")) " reported a failure." }
                    }
                }
                p {
                    b { "The checks found " (count(total(Severity::Error), "error"))
                        " and " (count(total(Severity::Warning), "warning")) "." }
                    @if let Some(worst) = worst { " The gravest: " (worst.message.trim_end_matches('.')) "." }
                    @if !workflow.unverified.is_empty() {
                        " Not every check could be made; section 1 says which."
                    }
                }
            }
            dl {
                (fact("On behalf of", or_unrecorded(&workflow.principal)))
                @if let Some((agent, reply)) = self.last_reply() {
                    (fact("Last model reply", html! { blockquote { (reply) } span.aside { "From " (agent) } }))
                }
                (fact("Started", date(workflow.started_at)))
                (fact("Ended", date(workflow.ended_at)))
                (fact("Agents", agents.format(", ").to_string()))
                @if let Some(environment) = &workflow.environment { (fact("Environment", environment.as_str())) }
                (fact("Workflow id", html! { code { (workflow.id) } " in project " (about.project) }))
                (fact("Exported", format!("{}, by {}", date(about.exported_at), words::actor(&about.exported_by))))
                (fact("Content", match about.with_content {
                    true => "Included as stored. Where masking found personal data or a secret, a label in square brackets stands for it.",
                    false => "Left out. Prompts, outputs, payloads, reasoning and log text are not in this bundle.",
                }))
            }
        }
    }

    /// The nearest thing to an outcome that every framework records.
    fn last_reply(&self) -> Option<(&str, String)> {
        let reading = self.reading?;
        let calls = reading.each_step().filter(|(_, step)| step.kind == StepKind::ModelCall);
        let (at, _) = calls.max_by_key(|(_, step)| step.end)?;
        let reply = reading.content(at).outputs(PartKind::Text).next_back()?;
        Some((reading.agent_of(at)?, excerpt(&reply.text)))
    }

    fn findings(&self) -> Markup {
        let workflow = &self.exhibit.workflow;
        html! {
            @if workflow.findings.is_empty() { p { "The checks that could be made found nothing." } }
            @for (finding, number) in &self.findings {
                article.finding.(finding.severity) id={ "F" (number) } {
                    h3 { span.mark.(finding.severity) { "F" (number) " " (finding.severity) } " " (words::finding(finding.kind)) }
                    p { (finding.message) }
                    p.aside {
                        @if let Some((hop, number)) = finding.handoff_id.and_then(|id| self.handoffs.get(&id)) {
                            @if finding.leg == Some(Leg::Result) { "In the answer to " } @else { "At " }
                            a href={ "#H" (number) } { "handoff H" (number) } ", " (edge(hop)) ". "
                        }
                        @if let Some(agent) = &finding.agent { "In a step of " (agent) ". " }
                        "Check " code { (finding.kind) } "."
                        @for (span, at) in finding.evidence.iter().filter_map(|it| it.span_id).unique().zip(0..) {
                            @if at == 0 { " Shown by record " } @else { ", " }
                            a href={ "#" (span) } { code { (span) } }
                        }
                    }
                }
            }
            @if !workflow.unverified.is_empty() {
                h3 { "Checks that could not be made" }
                ul { @for gap in &workflow.unverified {
                    li { "Whether " (words::finding(gap.check).to_lowercase()) ": " (gap.reason) "." }
                } }
            }
        }
    }

    fn handoffs(&self) -> Markup {
        let workflow = &self.exhibit.workflow;
        let findings = self.findings.iter().copied().into_group_map_by(|it| it.0.handoff_id);
        html! {
            @if workflow.handoffs.is_empty() { p { "The records show no handoff." } }
            @for (hop, number) in workflow.handoffs.iter().zip(1..) {
                article.handoff id={ "H" (number) } {
                    h3 { "H" (number) ". " (edge(hop)) (marks(findings.get(&Some(hop.id)))) }
                    dl {
                        (fact("When and how", html! {
                            @if let Some(sent) = hop.sent_at { (clock(sent, workflow.started_at)) ". " }
                            (words::shape(hop.shape)) ". "
                            @match hop.origin {
                                HandoffOrigin::Recorded => "Stated in the records.",
                                HandoffOrigin::Inferred => b { "Inferred from the records, which do not state it." },
                            }
                        }))
                        (fact("Task", html! {
                            @if let Some(task) = &hop.task_id { (task) ", " }
                            "last state " (hop.state)
                            @if hop.retries > 0 { ", after " (hop.retries + 1) " attempts" }
                        }))
                        (fact("On behalf of", html! {
                            (or_unrecorded(&hop.principal))
                            @if !hop.actors.is_empty() { ", through " (hop.actors.join(" → ")) }
                        }))
                        (fact("Authority granted", or_unrecorded(&hop.scope.as_deref().map(list))))
                        @if let Some(tools) = &hop.tools { (fact("Tools granted", list(tools).as_str())) }
                        @if let Some(data) = &hop.data { (fact("Data granted", list(data).as_str())) }
                        @if let Some(seen) = &hop.attestation { (fact("Seen by the control point", authority(seen))) }
                        (self.leg(hop, Leg::Request, &hop.payload))
                        @if let Some(result) = &hop.result { (self.leg(hop, Leg::Result, result)) }
                    }
                }
            }
        }
    }

    fn leg(&self, handoff: &Handoff, leg: Leg, payload: &Payload) -> Markup {
        let carried = self.reading.zip(self.hops.get(&handoff.id)).map(|(reading, hop)| {
            reading.carried(*hop, leg).iter().map(|it| excerpt(it.text)).collect_vec()
        });
        let stages = [
            ("produced", &payload.produced_sha256),
            ("sent", &payload.sent_sha256),
            ("received", &payload.received_sha256),
        ];
        let hashes = stages
            .into_iter()
            .filter_map(|(stage, hash)| Some((stage, hash.as_ref()?)))
            .collect_vec();
        let (carried, is_result) = (carried.unwrap_or_default(), leg == Leg::Result);
        let answer = |verdict| html! { b.bad[verdict == Verdict::Mismatch] { (words::verdict(verdict)) } ". " };
        html! {
            @if !(is_result && carried.is_empty() && hashes.is_empty()) {
                (fact(if is_result { "Answer" } else { "Handed over" }, html! {
                    @for text in &carried { blockquote { (text) } }
                    @if let Some(reference) = &payload.reference { "By reference to " code { (reference) } ". " }
                    @if hashes.is_empty() {
                        span.aside { "No hash was recorded, so a change on the way cannot be ruled out." }
                    } @else {
                        "Is it what the sender produced? " (answer(payload.source))
                        "Did it arrive unchanged? " (answer(payload.transit))
                        table.hashes { @for (stage, hash) in hashes { tr { th { (stage) } td { code { (hash) } } } } }
                    }
                }))
            }
        }
    }

    fn decisions(&self) -> Markup {
        let start = self.exhibit.workflow.started_at;
        let decisions =
            self.steps.iter().filter_map(|it| Some((it, it.decision.as_ref()?))).collect_vec();
        html! {
            @if decisions.is_empty() { p { "No decision was recorded." } } @else {
                table.list {
                    thead { tr { th { "Time (UTC)" } th { "Agent" } th { "Decision" } th { "Reason given" } } }
                    tbody { @for (step, decision) in decisions { tr {
                        td.tight { (clock(step.started_at, start)) }
                        td { (or_unrecorded(&step.agent)) }
                        td {
                            (decision.kind.as_deref().unwrap_or(&step.name))
                            @if let Some(outcome) = &decision.outcome { ": " b { (outcome) } }
                            @if let Some(action) = &decision.action { br; "Action: " (action) }
                            @if let Some(policy) = &decision.policy { br; "Policy: " (policy) }
                            @if decision.high_stakes { br; b { "High stakes" } }
                        }
                        td { @match &decision.ruling {
                            None => (or_unrecorded(&decision.reasoning)),
                            Some(ruling) => {
                                b { "Recorded by the control point." }
                                @if let Some(reason) = &ruling.reason { br; "Reason: " (reason) }
                                @if let Some(outcome) = &ruling.would_be { br; "Not enforced: " (outcome) }
                                @if let Some(approver) = &ruling.approver { br; "Answered by " (approver) }
                                br; (authority(&ruling.authority))
                            }
                        } }
                    } } }
                }
            }
        }
    }

    fn rules(&self) -> Markup {
        let (rules, version) = (self.exhibit.rules.source().text.trim(), self.exhibit.version);
        html! {
            @if rules.is_empty() {
                p { "The operator had set no rules, so only the checks that need none were made. \
                     In particular, nothing said which agents may hand work to which, or with what authority." }
            } @else {
                p { "The workflow was checked under these rules, which are also in " code { "rules.toml" } "." }
                pre { (rules) }
            }
            p.aside { "Revision " (version.revision) " of the workflow, read by version " (version.analysis_version) " of the analysis." }
        }
    }

    fn integrity(&self) -> Markup {
        let workflow = &self.exhibit.workflow;
        html! {
            p {
                "This account was written by software from " (count(workflow.span_count, "span")) " and "
                (count(workflow.log_count, "log record")) " that the agents sent, which are in "
                code { "traces.jsonl" } " and " code { "logs.jsonl" } ". After they arrived they were sealed: "
                "a fingerprint of them was added to a signed ledger, in which nothing can be changed unnoticed."
            }
            table.list {
                thead { tr { th { "Ledger entry" } th { "When" } th { "What" } } }
                tbody { @for sealed in &self.exhibit.seals { (entries(sealed)) } }
            }
            p {
                b { "This page proves nothing by itself. " }
                "To check the whole bundle, this page included, get the public key from a source that you trust, and run:"
            }
            pre { "tracebaton verify BUNDLE.zip --key KEY" }
            p { "The exporter gave its key as " code { (self.key) } }
            p {
                "A pass shows that no record has been changed, removed or added since it was sealed, except as listed above, "
                "and no file since the export. It does not show that an agent reported truthfully, or reported all that it did. "
                "Times are by the agents' own clocks, except those in this section."
            }
            p { "To work the findings out again from the records and the rules alone, in the unpacked bundle:" }
            pre { "tracebaton check traces.jsonl logs.jsonl --rules rules.toml" }
        }
    }
}

fn entries(sealed: &Sealed) -> Markup {
    let senders = sealed.records.iter().map(|it| it.receipt().credential.as_str()).unique();
    let senders =
        senders.map(|id| if id.is_empty() { "no key".into() } else { format!("key {id}") });
    let senders = senders.sorted().join(" and ");
    let (mut rows, mut last) = (Vec::new(), None);
    for proof in &sealed.proofs {
        let (at, what, left) = match serde_json::from_str(&proof.entry) {
            Ok(Entry::Seal(it)) => {
                let records = count(it.commitment.records as usize, "record");
                (it.at, format!("Sealed {records}, sent with {senders}."), it.commitment)
            }
            Ok(Entry::Amendment(it)) => {
                let (was, left) = (last.unwrap_or(it.commitment), it.commitment);
                let removed = match was.records - left.records.min(was.records) {
                    0 if left.metadata != was.metadata => "some values".into(),
                    0 if left.content.is_some() => "some content".into(),
                    0 => "all content".into(),
                    records => count(records as usize, "record"),
                };
                (it.at, format!("Removed {removed}. Reason: {}.", it.reason), left)
            }
            _ => continue,
        };
        last = Some(left);
        rows.push(html! { tr { td { (proof.index) } td.tight { (date(at)) } td { (what) } } });
    }
    html! { @for row in rows { (row) } }
}

pub fn marks(findings: Option<&Vec<Numbered<Finding>>>) -> Markup {
    html! {
        @for (finding, number) in findings.into_iter().flatten().dedup_by(|a, b| a.1 == b.1) {
            " " a.mark.(finding.severity) href={ "#F" (number) } { "F" (number) }
        }
    }
}

fn fact(name: &str, value: impl maud::Render) -> Markup {
    html! { dt { (name) } dd { (value) } }
}

fn or_unrecorded(value: &Option<impl AsRef<str>>) -> Markup {
    html! { @match value { Some(text) => (text.as_ref()), None => span.aside { "Not recorded" } } }
}

fn list(items: &[Text]) -> Text {
    if items.is_empty() { "None".into() } else { items.join(", ").into() }
}

pub fn edge(hop: &Handoff) -> String {
    format!("{} → {}", hop.sender, hop.receiver.as_deref().unwrap_or("an unknown agent"))
}

fn authority(it: &Authority) -> Markup {
    html! {
        (it.agent)
        @if let Some(principal) = &it.principal { ", on behalf of " (principal) }
        @if !it.actors.is_empty() { ", after " (it.actors.join(" → ")) }
        @if !it.scope.is_empty() { ", with " (list(&it.scope)) }
        ". "
        @match it.attested {
            Attested::Nothing => "No credential proved this.",
            Attested::Agent => "A credential proved the agent's name.",
            Attested::Chain => "A token proved all of this.",
        }
    }
}
