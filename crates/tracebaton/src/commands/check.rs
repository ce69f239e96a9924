//! `check`: the handoffs and findings in files, with no server.

use std::path::PathBuf;

use anyhow::Result;
use tracebaton_analysis::{
    Advice, Finding, Moment, Rules, Severity, StepView, Workflow, reconstruct,
};
use tracebaton_model::Record;
use tracebaton_server::read_rules;

use super::Exit;
use crate::files::map_workflows;
use crate::render::{finding, tree, workflow};
use crate::terminal::{self, DIM, Line, Page, format::count};

/// Among more workflows than this, those that pass are only counted.
const MOST_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Check {
    /// Trace and log files, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// What to expect: edges, scopes, limits and contracts
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Exit with 1 on a finding this severe or worse: info, warning or error
    #[arg(long, value_name = "SEVERITY", default_value = "warning", value_parser = super::named::<Severity>)]
    fail_on: Severity,
    /// Show each workflow's steps as a tree
    #[arg(long, conflicts_with = "json")]
    tree: bool,
    /// Show every workflow, however many pass
    #[arg(long)]
    all: bool,
    /// Print JSON, and nothing else, on standard output
    #[arg(long)]
    json: bool,
}

struct Checked {
    workflow: Workflow,
    advice: Vec<Advice>,
    steps: Vec<StepView>,
}

impl Check {
    pub fn run(self) -> Result<Exit> {
        let rules = self.rules.as_deref().map(read_rules).transpose()?.unwrap_or_default();
        let (mut checked, tally) = map_workflows(&self.paths, |it| self.check(it, &rules))?;
        checked.sort_by_key(|it| (it.workflow.started_at, it.workflow.id));
        tally.report()?;
        if self.json {
            #[derive(serde::Serialize)]
            struct Answer<'a> {
                workflows: Vec<&'a Workflow>,
            }
            terminal::print_json(&Answer {
                workflows: checked.iter().map(|it| &it.workflow).collect(),
            })?;
        } else {
            self.print(&checked, tally.rejected)?;
        }
        let fails = |finding: &Finding| finding.severity >= self.fail_on;
        Ok(match checked.iter().flat_map(|it| &it.workflow.findings).any(fails) {
            _ if tally.rejected > 0 => Exit::BadInput,
            true => Exit::Found,
            false => Exit::Fine,
        })
    }

    fn check(&self, records: &[Record], rules: &Rules) -> Option<Checked> {
        let read = reconstruct(records)?;
        let advice = if self.json { Vec::new() } else { read.instrumentation().advice };
        let steps = if self.tree { read.views() } else { Vec::new() };
        let mut workflow = read.check(rules).at(Moment::SETTLED);
        workflow.findings = workflow.findings.into_iter().map(Finding::revealed).collect();
        (!workflow.setup_only).then_some(Checked { workflow, advice, steps })
    }

    fn print(&self, checked: &[Checked], rejected: usize) -> Result<()> {
        let (mut page, mut hidden) = (Page::default(), 0);
        let notable = self.fail_on.min(Severity::Warning);
        for Checked { workflow: it, steps, .. } in checked {
            let passes = it.findings.iter().all(|finding| finding.severity < notable);
            if passes && checked.len() > MOST_SHOWN && !self.all {
                hidden += 1;
                continue;
            }
            workflow::write_heading(&mut page, it);
            if self.tree {
                tree::write(&mut page, it, steps, false);
            } else {
                workflow::write_handoffs(&mut page, it);
            }
            finding::write_all(&mut page, &it.findings);
        }

        let workflows = checked.iter().map(|it| &it.workflow);
        workflow::write_unverified(&mut page, workflows.clone());
        workflow::write_advice(&mut page, checked.iter().flat_map(|it| &it.advice));
        page.gap();
        if hidden > 0 {
            let passed = count(hidden, "workflow");
            page.line(Line::of(DIM, format_args!("{passed} passed; --all shows them too.")));
        }
        let handoffs: usize = workflows.clone().map(|it| it.handoffs.len()).sum();
        let severities = workflows.flat_map(|it| &it.findings).map(|finding| finding.severity);
        let read =
            format!("{}, {}: ", count(checked.len(), "workflow"), count(handoffs, "handoff"));
        let unread =
            (rejected > 0).then(|| Line::of(terminal::ERROR, "some input could not be read"));
        page.line(
            Line::plain(read)
                .then(Line::dotted([finding::totals(severities), unread.unwrap_or_default()])),
        );
        page.print()
    }
}
