//! A replay's runs beside the original.

use tracebaton_analysis::explain::Turn;
use tracebaton_server::replay::{Ending, Report, Run, Test};

use super::explanation::write_text;
use crate::terminal::format::count;
use crate::terminal::{BOLD, DIM, ERROR, GOOD, Line, Page, WARNING};

pub fn write_report(page: &mut Page, test: &Test, report: &Report) {
    page.line(Line::of(BOLD, "Original").beside(Line::of(DIM, &test.case.source)));
    report.original.iter().for_each(|reply| write_reply(page, reply));
    for (run, number) in report.runs.iter().zip(1..) {
        write_run(page, number, &report.model, run);
    }
    write_totals(page, test, &report.runs);
}

fn write_run(page: &mut Page, number: u32, model: &str, run: &Run) {
    let verdict = match (run.same_tools, run.same_arguments, run.same_text) {
        (false, ..) => Line::of(WARNING, "another action"),
        (_, false, _) => Line::of(WARNING, "the same tools, with other arguments"),
        (.., false) => Line::plain("the same action, in other words"),
        _ => Line::plain(if run.same_reasoning {
            "the same"
        } else {
            "the same, with other reasoning"
        }),
    };
    page.gap();
    page.line(
        Line::of(BOLD, format_args!("Run {number}")).beside(Line::of(DIM, model)).beside(verdict),
    );
    run.replies.iter().for_each(|reply| write_reply(page, reply));
    let stopped = match run.ended {
        Ending::Answered | Ending::CalledTool => None,
        Ending::NotInRecord => Some("the record has no answer to that call"),
        Ending::CutShort => Some("the reply ran into the limit on tokens"),
        Ending::TooManyCalls => Some("the model kept calling tools"),
    };
    stopped.inspect(|why| page.indented(2, Line::of(DIM, format_args!("stopped: {why}"))));
    for failure in &run.failures {
        page.indented(2, Line::of(ERROR, format_args!("✗ {failure}")));
    }
}

fn write_reply(page: &mut Page, reply: &Turn) {
    for (label, text) in [("reasoned: ", &reply.reasoning), ("said: ", &reply.text)] {
        if !text.trim().is_empty() {
            write_text(page, 2, Line::of(DIM, label), text, true);
        }
    }
    for call in &reply.calls {
        write_text(
            page,
            2,
            Line::of(DIM, "called ").styled(BOLD, &call.tool).text(" "),
            &call.arguments.to_string(),
            true,
        );
        call.result.iter().for_each(|result| {
            write_text(page, 4, Line::of(DIM, "from the record: "), result, false)
        });
    }
}

fn write_totals(page: &mut Page, test: &Test, runs: &[Run]) {
    let (same, all) = (runs.iter().filter(|run| run.same_tools).count(), count(runs.len(), "run"));
    let judged = match runs.iter().filter(|run| !run.failures.is_empty()).count() {
        0 if test.expect.is_empty() => Line::default(),
        0 => Line::of(GOOD, "every assertion held"),
        failed => Line::of(ERROR, format_args!("{failed} failed an assertion")),
    };
    page.gap();
    page.line(Line::dotted([
        Line::plain(format_args!("{same} of {all} took the original action")),
        judged,
    ]));
}
