//! Findings: in full, as a mark beside the place, and counted.

use anstyle::Style;
use tracebaton_analysis::{Finding, FindingGroup, Kind, Leg, Quote, Severity};
use tracebaton_model::Text;

use crate::terminal::format::{count, time};
use crate::terminal::{BOLD, DIM, ERROR, GOOD, INFO, Line, Page, WARNING};

/// Each has a sign as well as a colour, for output that has no colour.
pub fn look(severity: Severity) -> (Style, &'static str) {
    match severity {
        Severity::Error => (ERROR, "✗"),
        Severity::Warning => (WARNING, "▲"),
        Severity::Info => (INFO, "○"),
    }
}

pub fn mark(finding: &Finding) -> Line {
    let (style, sign) = look(finding.severity);
    let leg = if finding.leg == Some(Leg::Result) { " in the result" } else { "" };
    Line::of(style, format_args!("{sign} {}", finding.kind)).styled(DIM, leg)
}

/// The mark, and the value that it is about, if the reader may see that.
pub fn quoting_mark(finding: &Finding) -> Line {
    let quoted = match &finding.quote {
        Quote { value: Some(value), was: Some(was), became, .. } => {
            format!("{value}: {was} → {}", became.as_deref().unwrap_or("?"))
        }
        Quote { value, .. } => value.clone().unwrap_or_default(),
    };
    mark(finding).beside(Line::plain(quoted).cut(60))
}

/// A heading, followed by `aside`, over the message.
pub fn write(page: &mut Page, finding: &Finding, aside: Line) {
    let place = place([&finding.sender, &finding.receiver, &finding.agent], finding.leg);
    write_heading(page, finding.severity, finding.kind, place.beside(aside));
    page.indented(2, Line::plain(&finding.message));
}

/// Like a finding, with how many there are and where the latest is.
pub fn write_group(page: &mut Page, group: &FindingGroup, aside: Line) {
    let place = place([&group.sender, &group.receiver, &group.agent], None);
    let rest = place.beside(Line::of(BOLD, count(group.count, "time"))).beside(aside);
    write_heading(page, group.severity, group.kind, rest);
    page.indented(2, Line::plain(&group.message));
    let (at, workflow) = (time(group.last_seen), group.workflow_id);
    page.indented(2, Line::of(DIM, format_args!("last at {at}, in workflow {workflow}")));
}

fn write_heading(page: &mut Page, severity: Severity, kind: Kind, rest: Line) {
    let (style, sign) = look(severity);
    let heading = Line::of(style, format_args!("{sign} {severity}")).beside(Line::of(BOLD, kind));
    page.hanging(Line::default(), &Line::plain("  "), heading.beside(rest));
}

/// The worst first, and otherwise in the order they happened.
pub fn write_all(page: &mut Page, findings: &[Finding]) {
    let mut findings: Vec<_> = findings.iter().collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    for finding in findings {
        page.gap();
        write(page, finding, Line::default());
    }
}

fn place([sender, receiver, agent]: [&Option<Text>; 3], leg: Option<Leg>) -> Line {
    let edge = sender.as_ref().map(|sender| {
        let receiver = receiver.as_deref().unwrap_or("?");
        let leg = if leg == Some(Leg::Result) { " (result)" } else { "" };
        Line::plain(format_args!("{sender} → {receiver}")).styled(DIM, leg)
    });
    let agent = agent.as_ref().map(|agent| Line::plain(format_args!("in {agent}")));
    Line::dotted(edge.into_iter().chain(agent))
}

/// As in `1 error · 2 warnings`.
pub fn totals(severities: impl Iterator<Item = Severity> + Clone) -> Line {
    let total = |severity: Severity| match severities.clone().filter(|it| *it == severity).count() {
        0 => Line::default(),
        many if severity == Severity::Info => Line::of(INFO, format_args!("{many} info")),
        many => Line::of(look(severity).0, count(many, &severity.to_string())),
    };
    let totals = Line::dotted([Severity::Error, Severity::Warning, Severity::Info].map(total));
    if totals.is_empty() { Line::of(GOOD, "no findings") } else { totals }
}
