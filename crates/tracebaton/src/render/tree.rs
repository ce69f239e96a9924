//! A workflow's steps as a tree, with plumbing folded away and each finding where it happened.

use foldhash::HashMap;
use tracebaton_analysis::reconstruct::{Outcome, StepKind};
use tracebaton_analysis::{Finding, Handoff, StepView, Workflow};

use super::{authority, finding, handoff, step};
use crate::terminal::{DIM, Line, Page, format::count};

/// This many like steps in a row are shown as one.
const REPEATS: usize = 4;

/// This many steps in a row that no dialect knows are shown as one, whatever their names.
const FLOOD: usize = 12;

/// Deeper levels are drawn at this depth, so that a long chain still fits the screen.
const DEEPEST: usize = 24;

struct Node<'a> {
    step: &'a StepView,
    handoffs: Vec<&'a Handoff>,
    findings: Vec<&'a Finding>,
    children: Vec<usize>,
}

impl Node<'_> {
    fn is_bare(&self) -> bool {
        self.handoffs.is_empty() && self.findings.is_empty()
    }
}

/// Steps that share a line, and where it goes.
struct Row<'a> {
    nodes: &'a [usize],
    /// What its ancestors leave in the margin.
    guides: String,
    /// `None` if it goes straight under the line before: a root, or a handoff's receiver.
    is_last: Option<bool>,
}

/// With `unfolded`, every step has a line of its own and shows its id.
pub fn write(page: &mut Page, workflow: &Workflow, steps: &[StepView], unfolded: bool) {
    let mut nodes = nodes(workflow, steps);
    let (mut roots, folded) = link(&mut nodes, unfolded);
    // A root that only wraps one step and names the workflow would repeat the heading.
    if let [root] = roots[..]
        && let root @ Node { step, children, .. } = &nodes[root]
        && (step.kind, &step.name, children.len()) == (StepKind::Other, &workflow.name, 1)
        && step.outcome == Outcome::Ok
        && root.is_bare()
        && !unfolded
    {
        roots.clone_from(children);
    }
    let tree = Tree { workflow, nodes: &nodes, unfolded };
    // A stack, since a chain of spans can be deeper than recursion allows.
    let mut rows = tree.rows(&roots, "", roots.len() == 1);
    page.gap();
    while let Some(row) = rows.pop() {
        rows.extend(tree.write_row(page, &row));
    }
    if folded > 0 {
        page.line(Line::of(DIM, format_args!("({} folded)", count(folded, "framework step"))));
    }
}

fn nodes<'a>(workflow: &'a Workflow, steps: &'a [StepView]) -> Vec<Node<'a>> {
    let handoffs: HashMap<_, _> = workflow.handoffs.iter().map(|it| (it.id, it)).collect();
    let (mut by_span, mut nodes) = (HashMap::default(), Vec::new());
    for step in steps {
        // A span comes before the logs and events that carry its ids.
        by_span.entry((step.trace_id, step.span_id)).or_insert(nodes.len());
        let handoffs = step.handoff_ids.iter().filter_map(|id| handoffs.get(id).copied()).collect();
        nodes.push(Node { step, handoffs, findings: Vec::new(), children: Vec::new() });
    }
    let anchors = steps.iter().zip(0..).flat_map(|(it, at)| it.handoff_ids.iter().zip(at..=at));
    let by_handoff: HashMap<_, usize> = anchors.collect();
    for finding in &workflow.findings {
        let at_handoff = finding.handoff_id.and_then(|id| by_handoff.get(&id));
        let mut cited =
            finding.evidence.iter().filter_map(|it| by_span.get(&(it.trace_id, it.span_id)));
        let Some(at) = at_handoff.or_else(|| cited.next()) else { continue };
        // One that names a handoff and an agent happened in two places.
        let is_culprit =
            |at: &&usize| finding.agent.is_some() && steps[**at].agent == finding.agent;
        let also = cited.rfind(is_culprit).filter(|also| at_handoff.is_some() && *also != at);
        [at].into_iter().chain(also).for_each(|at| nodes[*at].findings.push(finding));
    }
    nodes
}

/// Puts each node that is shown under its nearest shown ancestor. Returns those that have none,
/// and how many are not shown.
fn link(nodes: &mut [Node], unfolded: bool) -> (Vec<usize>, usize) {
    let (mut stands_for, mut roots, mut folded) = (HashMap::default(), Vec::new(), 0);
    for at in 0..nodes.len() {
        let step = nodes[at].step;
        let parent: Option<usize> = step.parent.and_then(|id| *stands_for.get(&id)?);
        let is_shown = unfolded || !step.plumbing || !nodes[at].is_bare();
        stands_for.insert(step.id, if is_shown { Some(at) } else { parent });
        match parent {
            _ if !is_shown => folded += 1,
            Some(parent) => nodes[parent].children.push(at),
            None => roots.push(at),
        }
    }
    (roots, folded)
}

struct Tree<'a> {
    workflow: &'a Workflow,
    nodes: &'a [Node<'a>],
    unfolded: bool,
}

impl<'a> Tree<'a> {
    /// The rows of a list of siblings, last first.
    fn rows(&self, siblings: &'a [usize], guides: &str, straight: bool) -> Vec<Row<'a>> {
        let node = |at: &usize| &self.nodes[*at];
        let is_leaf = |at: &_| !self.unfolded && node(at).is_bare() && node(at).children.is_empty();
        let is_noise = |at: &_| {
            is_leaf(at)
                && (node(at).step.kind, node(at).step.outcome) == (StepKind::Other, Outcome::Ok)
        };
        let title = |at: &_| step::title(node(at).step, self.workflow);
        let alike = |a: &_, b: &_| is_leaf(a) && is_leaf(b) && title(a) == title(b);
        let floods = siblings.chunk_by(|a, b| (is_noise(a) && is_noise(b)) || alike(a, b));
        let runs =
            floods.flat_map(|run| run.chunk_by(move |a, b| run.len() >= FLOOD || alike(a, b)));
        let lines =
            runs.flat_map(|run| run.chunks(if run.len() < REPEATS { 1 } else { run.len() }));
        let row = |(index, nodes)| Row {
            nodes,
            guides: guides.into(),
            is_last: (!straight).then_some(index == 0),
        };
        lines.rev().enumerate().map(row).collect()
    }

    /// Returns the rows beneath it.
    fn write_row(&self, page: &mut Page, row: &Row) -> Vec<Row<'a>> {
        let node = &self.nodes[row.nodes[0]];
        let (branch, below) = match row.is_last {
            None => ("", ""),
            Some(false) => ("├─ ", "│  "),
            Some(true) => ("└─ ", "   "),
        };
        let (mut margin, under) =
            (format!("{}{branch}", row.guides), format!("{}{below}", row.guides));
        let entries = self.entries(row.nodes);
        let last = entries.len() - 1;
        for (index, (heading, details)) in entries.into_iter().enumerate() {
            let rail = if index < last || !node.children.is_empty() { "│ " } else { "  " };
            let rail = Line::of(DIM, format_args!("{under}{rail}"));
            page.hanging(Line::of(DIM, &margin), &rail, heading);
            for detail in details.into_iter().filter(|detail| !detail.is_empty()) {
                page.hanging(rail.clone(), &rail, detail);
            }
            margin.clone_from(&under);
        }
        let is_receiver =
            matches!(node.children[..], [only] if self.nodes[only].step.kind == StepKind::Agent);
        let guides = if under.chars().count() > DEEPEST * 3 { &row.guides } else { &under };
        self.rows(
            &node.children,
            guides,
            is_receiver && !node.handoffs.is_empty() && node.step.kind != StepKind::Agent,
        )
    }

    /// The headings of a row, each with its details: the step's own, and one for each handoff.
    fn entries(&self, nodes: &[usize]) -> Vec<(Line, Vec<Line>)> {
        let Node { step, handoffs, findings, children } = &self.nodes[nodes[0]];
        let steps: Vec<_> = nodes.iter().map(|at| self.nodes[*at].step).collect();
        let id = if self.unfolded { Line::of(DIM, step.id) } else { Line::default() };
        let is_about = |it: &Finding, handoff: &Handoff| it.handoff_id == Some(handoff.id);
        let mut unclaimed =
            findings.iter().filter(|it| !handoffs.iter().any(|hop| is_about(it, hop))).peekable();

        let mut entries = Vec::new();
        for hop in handoffs {
            let result = hop.result.as_ref().map(handoff::hashes).filter(|it| !it.is_empty());
            let mut details = vec![
                handoff::authority(hop, self.workflow.principal.as_ref()),
                hop.attestation.as_deref().map(authority::line).unwrap_or_default(),
                handoff::hashes(&hop.payload),
                result.map(|it| Line::of(DIM, "result: ").then(it)).unwrap_or_default(),
            ];
            details.extend(
                findings.iter().filter(|it| is_about(it, hop)).map(|it| finding::quoting_mark(it)),
            );
            entries.push((handoff::edge(hop).beside(handoff::manner(hop)), details));
        }
        // A record that only states a handoff needs no line beside the handoff's.
        let is_covered = step.kind == StepKind::Handoff && !entries.is_empty();
        if !is_covered || self.unfolded || unclaimed.peek().is_some() {
            let heading = step::joint_title(&steps, self.workflow);
            let marks =
                unclaimed.map(|it| finding::quoting_mark(&Finding { leg: None, ..(*it).clone() }));
            let details = step::grounds(step).into_iter().chain(marks).collect();
            let receives = step.kind == StepKind::Agent
                && handoffs.iter().all(|handoff| handoff.receiver == step.agent);
            let at = if receives { entries.len() } else { 0 };
            entries.insert(at, (heading.beside(step::cost(&steps)).beside(id), details));
        }
        // Some frameworks give a receiver no span of its own.
        let receiver = handoffs.last().and_then(|handoff| handoff.receiver.as_ref());
        let is_its_step = |at: &usize| {
            let child = self.nodes[*at].step;
            child.kind != StepKind::Agent && child.agent.as_ref() == receiver
        };
        if step.kind != StepKind::Agent && !children.is_empty() && children.iter().all(is_its_step)
        {
            entries.extend(receiver.map(|name| (step::agent(name, self.workflow), Vec::new())));
        }
        entries
    }
}
