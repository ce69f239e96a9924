//! `unsourced_value`: a high-stakes action uses something that nothing upstream supplied.

use super::{Expected, Report};
use crate::explain::flow::Flow;
use crate::explain::mentions::Reader;
use crate::explain::provenance::{Form, Source};
use crate::explain::stakes::stakes;
use crate::reconstruct::{Reconstruction, StepKind};
use crate::{Kind, Severity};

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    let calls = workflow.each_step().filter(|(_, step)| step.kind == StepKind::ToolCall);
    let actions: Vec<_> =
        calls.map(|(at, _)| at).filter(|at| stakes(workflow, rules, *at).is_some()).collect();
    if actions.is_empty() {
        return;
    }
    let flow = Flow::of(workflow);
    let reader = Reader::new(&flow, &rules.file.vocabulary);
    let (mut places, mut used) = (Vec::new(), Vec::new());
    for action in actions {
        let Some(text) = workflow.content(action).arguments().and_then(|it| flow.position(it))
        else {
            report.unverified(
                Kind::UnsourcedValue,
                "the arguments of a high-stakes action were not captured",
            );
            continue;
        };
        let values = reader.acted_on(text);
        places.extend((0..values.len()).map(|count| (action, count)));
        used.extend(values);
    }
    for (((action, count), source), used) in
        places.into_iter().zip(reader.sources(&used)).zip(&used)
    {
        let first = match source {
            Source::Supplied => continue,
            Source::Invented(first) => &flow.texts[first],
            Source::Unknown => {
                report.unverified(
                    Kind::UnsourcedValue,
                    "some of what the agents were given was not captured",
                );
                continue;
            }
        };
        let (agent, tool) = (flow.name(flow.party_of(action)), workflow[action].name);
        let author = Some(flow.name(first.party)).filter(|author| *author != agent);
        let author = author.map(|author| format!("; {author} first stated it")).unwrap_or_default();
        let say = |value: &str| {
            format!("{agent} called {tool} with {value}, which nothing upstream supplied{author}")
        };
        let (severity, what) = match used.form {
            Form::Amount(_) => (Severity::Info, "an amount"),
            _ => (Severity::Warning, "a destination or reference"),
        };
        let mut finding = workflow.step_finding(Kind::UnsourcedValue, severity, action, say(what));
        (finding.quote.message, finding.quote.value) =
            (Some(say(&used.written)), Some(used.written.clone()));
        report.raise(
            finding
                .citing(workflow, first.step)
                .about(&count.to_string())
                .when(workflow.once_settled(rules)),
        );
    }
}
