//! Trails, reasons, suspects and comparisons.

use tracebaton_analysis::explain::{
    Appearance, Comparison, Differing, How, Influence, InfluenceKind, Place, Quotation, Reasons,
    Request, Side, Suspects, Trail,
};
use tracebaton_analysis::reconstruct::{Content, Part, PartKind, StepKind};

use super::finding;
use crate::terminal::format::{count, time};
use crate::terminal::{AGENT, BOLD, DIM, ERROR, GOOD, HANDOFF, Line, Page, WARNING};

/// The width at which a text is cut, unless all of it is asked for.
const LONGEST_TEXT: usize = 300;

/// Who did what, and the id that `--span` takes.
fn place(place: &Place) -> Line {
    let agent = place.agent.as_ref().map(|agent| Line::of(AGENT, agent));
    let name = (place.kind != StepKind::Agent).then(|| Line::plain(&place.name));
    Line::dotted(agent.into_iter().chain(name)).beside(Line::of(DIM, id(place)))
}

/// A log record or an event shares its span's id, so it goes by its own.
fn id(place: &Place) -> String {
    let span = place
        .span_id
        .filter(|_| !matches!(place.kind, StepKind::Log | StepKind::Decision | StepKind::Handoff));
    span.map_or(place.step_id.to_string(), |id| id.to_string())
}

fn heading(page: &mut Page, title: &str, aside: Line) {
    page.gap();
    page.line(Line::of(BOLD, title).beside(aside));
}

/// In full on its own lines, or cut short on one.
pub fn write_text(page: &mut Page, indent: usize, label: Line, text: &str, full: bool) {
    let lead = Line::plain(" ".repeat(indent)).then(label);
    let hang = Line::plain(" ".repeat(indent + 2));
    if !full {
        let words: Vec<_> = text.split_whitespace().take(LONGEST_TEXT).collect();
        return page.hanging(Line::default(), &hang, lead.text(words.join(" ")).cut(LONGEST_TEXT));
    }
    let mut lines = text.lines();
    page.hanging(Line::default(), &hang, lead.text(lines.next().unwrap_or_default()));
    lines.for_each(|line| page.indented(indent + 2, Line::plain(line)));
}

pub fn write_suspects(page: &mut Page, ranked: &Suspects) {
    if ranked.suspects.is_empty() {
        page.line(Line::of(GOOD, "Nothing in the record points at a step."));
    }
    for (suspect, rank) in ranked.suspects.iter().zip(1..) {
        page.gap();
        page.line(Line::of(BOLD, format_args!("{rank}. ")).then(place(&suspect.place)));
        for sign in &suspect.evidence {
            page.indented(3, Line::plain(&sign.message));
            for later in &sign.surfaced {
                page.indented(5, Line::of(DIM, "showed in ").then(place(later)));
            }
        }
    }
    page.gap();
    page.line(Line::of(
        DIM,
        "--span ID says why a step happened, and --value TEXT follows a value.",
    ));
}

pub fn write_trail(page: &mut Page, trail: &Trail) {
    if trail.appearances.is_empty() {
        return page.line(Line::plain(format_args!(
            "{} is in none of the content that this workflow holds.",
            trail.value
        )));
    }
    heading(page, &trail.value, Line::of(DIM, count(trail.appearances.len(), "appearance")));
    let is_qualified = trail.appearances.iter().any(|it| !it.qualifiers.is_empty());
    for appearance in &trail.appearances {
        write_appearance(page, appearance, is_qualified);
    }
    heading(page, "Reached", Line::default());
    page.indented(2, Line::dotted(trail.agents.iter().map(|agent| Line::of(AGENT, agent))));
    for action in &trail.actions {
        let how = if action.direct { "as an argument" } else { "after seeing it" };
        let stakes = Line::of(WARNING, if action.high_stakes { "high-stakes" } else { "" });
        page.indented(2, place(&action.place).beside(Line::dotted([Line::plain(how), stakes])));
    }
    if trail.truncated {
        page.indented(2, Line::of(DIM, "and more than is listed"));
    }
    finding::write_all(page, &trail.findings);
}

fn write_appearance(page: &mut Page, it: &Appearance, is_qualified: bool) {
    let tool = it.tool.as_deref().unwrap_or("a tool");
    let did = match it.how {
        How::Instructed => "was instructed".to_owned(),
        How::Told => "was told".to_owned(),
        How::Returned => format!("got from {tool}"),
        How::Reasoned => "reasoned".to_owned(),
        How::Stated => "stated".to_owned(),
        How::Used => format!("gave {tool}"),
        How::HandedOn => "handed on".to_owned(),
    };
    let qualifiers = match &it.qualifiers[..] {
        [] => Line::of(WARNING, if is_qualified { "bare" } else { "" }),
        qualifiers => Line::of(HANDOFF, qualifiers.join(", ")),
    };
    let agent = Line::of(AGENT, it.place.agent.as_deref().unwrap_or("the application"));
    let converted = Line::of(GOOD, if it.converted { "converted" } else { "" });
    let line = agent
        .text(format_args!(" {did} "))
        .styled(BOLD, &it.written)
        .beside(qualifiers)
        .beside(converted);
    page.indented(2, line.beside(Line::of(DIM, id(&it.place))));
    page.indented(4, Line::of(DIM, &it.excerpt));
}

pub fn write_reasons(page: &mut Page, reasons: &Reasons, full: bool) {
    let stakes = Line::of(WARNING, if reasons.high_stakes { "high-stakes" } else { "" });
    page.line(place(&reasons.step).beside(Line::of(DIM, time(reasons.step.time))).beside(stakes));
    if reasons.step.kind != StepKind::ModelCall {
        for (label, part) in (reasons.content.input_parts().map(|it| ("in: ", it)))
            .chain(reasons.content.output_parts().map(|it| ("out: ", it)))
        {
            write_text(page, 2, Line::of(DIM, label), &part.text, full);
        }
    }
    if let Some(error) = &reasons.error {
        write_text(page, 2, Line::of(ERROR, "failed: "), error, full);
    }

    heading(
        page,
        "Reasoning",
        Line::of(WARNING, if reasons.reasoning.is_empty() { "none was recorded" } else { "" }),
    );
    write_quotations(page, 2, &reasons.reasoning);
    for decision in &reasons.decisions {
        heading(page, "Decision", place(&decision.place));
        let options = Some(decision.options.join(" · ")).filter(|it| !it.is_empty());
        let fields = [
            ("options: ", &options),
            ("outcome: ", &decision.outcome),
            ("action: ", &decision.action),
            ("policy: ", &decision.policy),
            ("input: ", &decision.input),
        ];
        for (label, value) in
            fields.into_iter().filter_map(|(label, value)| Some((label, value.as_ref()?)))
        {
            write_text(page, 2, Line::of(DIM, label), value, full);
        }
    }
    if let Some(request) = &reasons.asked_by {
        write_request(page, request, full);
    }

    let principal =
        reasons.principal.as_ref().map_or(Line::of(DIM, "no principal was recorded"), |it| {
            Line::plain(format_args!("for {it}"))
        });
    heading(page, "Authority", principal);
    for hop in &reasons.chain {
        let edge =
            Line::of(AGENT, &hop.sender).styled(HANDOFF, " → ").styled(AGENT, hop.receiver_name());
        let granted = [("scope", &hop.scope), ("tools", &hop.tools)].map(|(label, it)| {
            it.as_ref()
                .map(|it| Line::plain(format_args!("{label} {}", it.join(" "))))
                .unwrap_or_default()
        });
        page.indented(
            2,
            edge.beside(Line::dotted([Line::of(DIM, hop.origin)].into_iter().chain(granted))),
        );
    }
    if !reasons.drew_on.is_empty() {
        heading(page, "Drew on", Line::default());
        reasons.drew_on.iter().for_each(|influence| write_influence(page, influence, full));
    }
    finding::write_all(page, &reasons.findings);
}

fn write_quotations(page: &mut Page, indent: usize, quotations: &[Quotation]) {
    quotations.iter().for_each(|it| write_text(page, indent, Line::default(), &it.text, true));
}

fn write_request(page: &mut Page, request: &Request, full: bool) {
    heading(
        page,
        if request.inferred { "Last model call before it" } else { "Model call" },
        place(&request.place),
    );
    let passed_over: Vec<_> =
        request.offered.iter().filter(|it| !request.chosen.contains(it)).cloned().collect();
    for (label, tools) in [("chose: ", &request.chosen), ("could have chosen: ", &passed_over)] {
        if !tools.is_empty() {
            page.indented(2, Line::of(DIM, label).text(tools.join(" · ")));
        }
    }
    let Content { input, withheld, incomplete, .. } = &request.content;
    let state = match (request.prompt_hash, withheld) {
        (Some(hash), _) => format!("hash {hash}"),
        (_, Some(why)) => why.label().to_owned(),
        _ => {
            if *incomplete { "cut short by the instrumentation" } else { "not captured" }.to_owned()
        }
    };
    heading(page, "Prompt", Line::of(DIM, state));
    for (message, part) in
        input.iter().flat_map(|message| message.parts.iter().map(move |part| (message, part)))
    {
        let Part { kind, tool, text, .. } = part;
        let label = match kind {
            PartKind::ToolCall => format!("called {}: ", tool.as_deref().unwrap_or("a tool")),
            PartKind::ToolResult => "result: ".to_owned(),
            PartKind::Reasoning => "reasoning: ".to_owned(),
            _ => format!("{}: ", message.role),
        };
        write_text(page, 2, Line::of(DIM, label), text, full);
    }
}

fn write_influence(page: &mut Page, influence: &Influence, full: bool) {
    let kind = match influence.kind {
        InfluenceKind::Memory => "memory",
        InfluenceKind::Retrieval => "retrieval",
        InfluenceKind::Tool => "tool",
        InfluenceKind::EarlierTurn => "earlier message",
    };
    page.indented(2, Line::of(HANDOFF, kind).beside(place(&influence.place)));
    write_text(page, 4, Line::default(), &influence.text, full);
    for writing in &influence.written {
        let workflow = format!(
            "written {} in {} ({}) by ",
            time(writing.place.time),
            writing.workflow_name,
            writing.workflow_id
        );
        page.indented(4, Line::of(DIM, workflow).then(place(&writing.place)));
        write_quotations(page, 6, &writing.reasoning);
    }
}

pub fn write_comparison(page: &mut Page, comparison: &Comparison) {
    let alike = count(comparison.alike, "step");
    if comparison.differences.is_empty() {
        return page.line(Line::of(
            GOOD,
            format_args!("They are alike in all that was recorded: {alike}."),
        ));
    }
    page.line(Line::plain(format_args!(
        "< {} and > {} part after {alike}.",
        comparison.left, comparison.right
    )));
    for difference in &comparison.differences {
        let title = match difference.what {
            Differing::Path => "They go different ways",
            Differing::Model => "Another model",
            Differing::Input => "Another input",
            Differing::Output => "Another output",
            Differing::Outcome => "Another outcome",
        };
        heading(page, title, Line::default());
        for (mark, side) in [("< ", &difference.left), ("> ", &difference.right)] {
            page.indented(
                2,
                Line::of(DIM, mark)
                    .then(side.as_ref().map_or(Line::plain("has ended"), |it| place(&it.place))),
            );
            if let Some(Side { excerpt: Some(words), .. }) = side {
                page.indented(4, Line::plain(words));
            }
        }
    }
}
