//! A step's content, gathered from its own record and from those that speak for it.

use std::sync::Arc;

use tracebaton_model::CONTENT_EVENT;

use super::{
    Carried, Content, HopIx, Message, Part, PartKind, Reconstruction, Role, RunIx, StepIx, StepKind,
};
use crate::dialects::{self, Draft, Json, Side};
use crate::{Leg, Shape};

/// How many steps may lie between a tool call and the model calls on either side of it.
const NEAR: usize = 256;

impl Reconstruction<'_> {
    /// The step's content, read on first use, with whatever its events, its log records and uploads
    /// hold. History that a prompt repeats is not parsed again.
    pub fn content(&self, step: StepIx) -> &Content {
        self.contents[step.index()].get_or_init(|| {
            let mut content = self.read(step);
            if self[step].kind == StepKind::ToolCall {
                self.complete_tool_call(step, &mut content);
            }
            content
        })
    }

    fn read(&self, at: StepIx) -> Content {
        let mut library = self.library.borrow_mut();
        let mut draft = Draft::new(&mut library, &self[at]);
        let sources = || std::iter::successors(Some(at), |it| self[*it].facts.twin).take(NEAR);
        let attached = |of| self.children(of).map(|it| &self[it]).filter(|it| it.span().is_none());
        // An upload is the full context, where the span's own may be cut short. The last one counts.
        let uploads = sources().flat_map(attached).filter(|it| it.name == CONTENT_EVENT);
        if let Some(upload) = uploads.max_by_key(|it| (it.start, it.received())) {
            let body = upload.record.as_log().map(|log| &log.body);
            let body =
                body.or(upload.attributes().get("content")).or(upload.attributes().get("body"));
            body.inspect(|body| draft.fill(Side::Input, body));
        }
        for source in sources() {
            dialects::content(&self[source], &mut draft);
            let logs = attached(source).filter_map(|it| it.record.as_log());
            draft.take_message_events(logs.filter_map(|log| Some((log.event()?, &log.body))));
        }
        draft.finish()
    }

    /// Takes what a tool's span lacks from the model calls that asked for it and read its result.
    fn complete_tool_call(&self, at: StepIx, content: &mut Content) {
        // Some instrumentations reduce one argument to its bare value.
        let has_arguments = content.arguments().is_some_and(|it| it.starts_with('{'));
        let (tool, has_result) = (&self[at], content.result().is_some());
        let Some(run) = tool.run.filter(|_| !has_arguments || !has_result) else { return };
        let calls = |step: StepIx| {
            let same = |part: &&Part| match tool.call_id.zip(part.call_id.as_deref()) {
                Some((own, asked)) => own == asked,
                None => part.tool.as_deref() == Some(tool.name),
            };
            let mut asked = self.content(step).outputs(PartKind::ToolCall).filter(same);
            asked.next().filter(|_| asked.next().is_none())
        };
        let asked = self.model_call_before(run, at).and_then(calls);
        let alone = |role, part: &Part| vec![Arc::new(Message { role, parts: vec![part.clone()] })];
        if let Some(asked) = asked.filter(|_| !has_arguments) {
            content.input = alone(Role::Assistant, asked);
        }
        let id = tool.call_id.or(asked.and_then(|it| it.call_id.as_deref()));
        let later = self.own_steps_around(run, at).1.iter().take(NEAR);
        if let Some(id) = id.filter(|_| !has_result)
            && let Some(reader) = later.copied().find(|it| self[*it].kind == StepKind::ModelCall)
            && let Some(result) = self.content(reader).input_parts().rev().find(|part| {
                part.kind == PartKind::ToolResult && part.call_id.as_deref() == Some(id)
            })
        {
            content.output = alone(Role::Tool, result);
        }
    }

    /// The run's own steps that come before `step`, and the rest.
    pub(crate) fn own_steps_around(&self, run: RunIx, step: StepIx) -> (&[StepIx], &[StepIx]) {
        let steps = &self[run].steps;
        steps
            .split_at(steps.partition_point(|it| (self[*it].start, *it) < (self[step].start, step)))
    }

    /// The run's last model call before a step, which need not be the run's own.
    pub fn model_call_before(&self, run: RunIx, step: StepIx) -> Option<StepIx> {
        let earlier = self.own_steps_around(run, step).0.iter().rev().take(NEAR);
        earlier.copied().find(|it| self[*it].kind == StepKind::ModelCall)
    }

    /// What was handed over on one leg: the recorded payload, the arguments or result of the tool
    /// call that made the hop, or else the words that one agent left the other. Shared history is
    /// not part of it: that shows in the receiver's prompts.
    pub fn carried(&self, hop: HopIx, leg: Leg) -> Vec<Carried<'_>> {
        let it = &self[hop];
        let anchor = it.last_try();
        let tool = Some(anchor).filter(|it| self[*it].kind == StepKind::ToolCall);
        let tool = tool.or(self[anchor].place.tool.filter(|_| self[anchor].facts.states_handoff));
        let receiver = it.receiver.map(|run| &self[run]);
        let mut carried = Vec::new();
        if leg == Leg::Result {
            if let Some(tool) = tool.filter(|tool| it.waits && !self[*tool].transfers) {
                carried
                    .extend(self.content(tool).result().map(|text| Carried { text, step: tool }));
            }
            return match it.receiver.filter(|_| it.waits && carried.is_empty()) {
                Some(receiver) => self.answer(receiver),
                None => carried,
            };
        }
        if self[anchor].facts.states_handoff {
            carried = words(anchor, self.content(anchor).input.iter());
        }
        if !carried.is_empty() {
            return carried;
        }
        if let Some(step) = tool {
            // A transfer's only argument is where to.
            let says_more = |arguments: &str| {
                let members = Json::new(arguments).object().map(|it| it.members().len());
                members.is_none_or(|count| count > usize::from(self[step].names_target()))
            };
            let arguments = self.content(step).arguments().filter(|it| says_more(it));
            carried.extend(arguments.map(|text| Carried { text, step }));
        }
        if it.handoff.shape == Shape::Switch || self[anchor].transfers {
            carried.extend(
                it.spoken_in.into_iter().flat_map(|it| words(it, self.content(it).output.iter())),
            );
            if let Some(sender) =
                it.sender.filter(|_| carried.is_empty() && !self[anchor].transfers)
            {
                carried = self.answer(sender);
            }
        }
        let Some(receiver) = receiver.filter(|_| carried.is_empty() && !self[anchor].transfers)
        else {
            return carried;
        };
        let first_call = receiver.steps.iter().find(|it| self[**it].kind == StepKind::ModelCall);
        let own = Some(&receiver.step).filter(|it| self[**it].kind == StepKind::Agent);
        let task = own.into_iter().chain(first_call).find_map(|step| {
            let request = self.content(*step).input.iter().rfind(|it| it.role == Role::User)?;
            Some(words(*step, [request].into_iter()))
        });
        task.unwrap_or_default()
    }

    /// A run's last words: its own span's output, or else its last model call's.
    fn answer(&self, run: RunIx) -> Vec<Carried<'_>> {
        let run = &self[run];
        let last_call = run.steps.iter().rfind(|it| self[**it].kind == StepKind::ModelCall);
        // A graph's span holds the whole state, and only for the first of its visits.
        let is_own = |it: &&StepIx| self[**it].kind == StepKind::Agent && !self[**it].facts.graph;
        let own = Some(&run.step)
            .filter(is_own)
            .map(|it| words(*it, self.content(*it).output.last().into_iter()));
        let spoken = || last_call.map(|it| words(*it, self.content(*it).output.iter()));
        own.filter(|it| !it.is_empty()).or_else(spoken).unwrap_or_default()
    }
}

fn words<'r>(step: StepIx, messages: impl Iterator<Item = &'r Arc<Message>>) -> Vec<Carried<'r>> {
    let parts = messages.flat_map(|it| &it.parts).filter(|part| part.kind == PartKind::Text);
    parts.map(|part| Carried { text: &part.text, step }).collect()
}
