//! Where in a workflow something happened, and the words around it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tracebaton_model::{SpanId, Text, Timestamp, TraceId};
use utoipa::ToSchema;

use crate::reconstruct::{Reconstruction, StepId, StepIx, StepKind};

/// How many bytes an excerpt keeps on either side.
const CONTEXT: usize = 70;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Place {
    pub step_id: StepId,
    pub trace_id: Option<TraceId>,
    pub span_id: Option<SpanId>,
    pub kind: StepKind,
    /// The tool, the model or the type of decision; otherwise the record's own name.
    #[schema(value_type = String)]
    pub name: Text,
    #[schema(value_type = Option<String>)]
    pub agent: Option<Text>,
    pub time: Timestamp,
}

/// Words, and the step that they were read in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Quotation {
    pub place: Place,
    pub text: String,
}

impl Reconstruction<'_> {
    pub fn place(&self, at: StepIx) -> Place {
        let step = &self[at];
        Place {
            step_id: step.id(),
            trace_id: step.record.trace_id(),
            span_id: step.record.span_id(),
            kind: step.kind,
            name: step.name.into(),
            agent: self.agent_of(at).cloned(),
            time: step.start,
        }
    }

    /// What a failed step says went wrong.
    pub(crate) fn error_of(&self, at: StepIx) -> Option<String> {
        let step = Some(&self[at]).filter(|step| step.failed())?;
        let events = step.span().into_iter().flat_map(|span| &span.events);
        let thrown = events.filter_map(|event| event.attributes.get("exception.message"));
        let status = step.span().map(|span| &span.status.message);
        let mut told = status.into_iter().chain(thrown).chain(step.attributes().get("error.type"));
        Some(told.find(|it| !it.is_empty()).map_or("no message".into(), ToString::to_string))
    }
}

/// `range` of `text` with a little on either side, on one line.
pub(super) fn excerpt(text: &str, range: Range<usize>) -> String {
    let mut start = text.floor_char_boundary(range.start.saturating_sub(CONTEXT));
    let mut end = text.ceil_char_boundary(range.end + CONTEXT);
    if start > 0 {
        start += text[start..range.start].find(' ').unwrap_or(0);
    }
    if end < text.len() {
        end = text[range.end..end].rfind(' ').map_or(end, |at| range.end + at);
    }
    let words = itertools::join(text[start..end].split_whitespace(), " ");
    let dots = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{words}{}", dots(start > 0), dots(end < text.len()))
}

/// The start of `text`, on one line.
pub(super) fn opening(text: &str) -> String {
    excerpt(text, 0..text.floor_char_boundary(2 * CONTEXT))
}
