//! Who said and who heard each distinct text of a workflow, and in what order.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use tracebaton_model::Timestamp;

use crate::Leg;
use crate::reconstruct::{
    HopIx, Part, PartKind, Passage, Reconstruction, Role, RunIx, StepIx, StepKind,
};

/// One context that things are known in: an agent's run, or an agent that only handoffs name.
pub type Party = usize;

/// A position in the order of events.
pub type Tick = usize;

pub struct Flow<'r> {
    pub workflow: &'r Reconstruction<'r>,
    /// In order of first appearance.
    pub texts: Vec<Text<'r>>,
    /// In order.
    pub crossings: Vec<Crossing>,
    /// When something first came in that the record does not show.
    pub first_gap: Option<Tick>,
    parties: Vec<PartyState<'r>>,
    hearings: Vec<Hearing>,
    by_text: OnceCell<Vec<Vec<Hearing>>>,
    by_party: OnceCell<Vec<Vec<Hearing>>>,
    crossings_from: OnceCell<Vec<Vec<Crossing>>>,
    /// By passage index.
    positions: Vec<Option<usize>>,
    /// By step.
    starts: Vec<Tick>,
    /// The tools that start another agent or hand over to one.
    handing_tools: HashSet<&'r str>,
}

/// A distinct text, where it first appeared.
#[derive(Debug, Clone, Copy)]
pub struct Text<'r> {
    pub words: &'r str,
    pub voice: Voice,
    /// The tool that took or returned it.
    pub tool: Option<&'r str>,
    pub step: StepIx,
    pub party: Party,
    pub at: Tick,
    last_hearer: Option<Party>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    /// A system prompt.
    Instructions,
    /// A user's message, or other agents' words in a framework's wrapping.
    Told,
    /// From a tool, a retrieval or a memory.
    Result,
    Reasoning,
    /// A reply or a log line.
    Words,
    /// Of a tool call.
    Arguments,
    /// What an agent handed on.
    Payload,
}

impl Voice {
    /// Whether an agent made it, as opposed to being given it.
    pub fn is_statement(self) -> bool {
        matches!(self, Self::Reasoning | Self::Words | Self::Arguments | Self::Payload)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Hearing {
    pub text: usize,
    pub party: Party,
    pub at: Tick,
}

/// One leg of a hop, following the data.
#[derive(Debug, Clone, Copy)]
pub struct Crossing {
    pub hop: HopIx,
    pub leg: Leg,
    pub from: Party,
    pub to: Party,
    pub at: Tick,
}

#[derive(Debug, Clone, Copy, Default)]
struct PartyState<'r> {
    name: Option<&'r str>,
    has_prompt: bool,
    has_task: bool,
}

/// At one instant, what ends comes before what is handed over, and that before what starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Output(std::cmp::Reverse<StepIx>),
    Result(std::cmp::Reverse<HopIx>),
    Request(HopIx),
    Input(StepIx),
}

impl<'r> Flow<'r> {
    pub fn of(workflow: &'r Reconstruction<'r>) -> Self {
        let mut flow = Self {
            workflow,
            texts: Vec::new(),
            crossings: Vec::new(),
            first_gap: None,
            parties: Vec::new(),
            hearings: Vec::new(),
            by_text: OnceCell::new(),
            by_party: OnceCell::new(),
            crossings_from: OnceCell::new(),
            positions: Vec::new(),
            starts: Vec::new(),
            handing_tools: HashSet::default(),
        };
        let steps = || workflow.each_step().filter(|(_, step)| step.kind != StepKind::Other);
        if steps().all(|(at, _)| workflow.content(at).is_empty()) {
            return flow;
        }
        let named = |name| PartyState { name, ..PartyState::default() };
        flow.parties =
            workflow.runs.iter().map(|run| Some(&*run.agent)).chain([None]).map(named).collect();
        let after =
            |start: Timestamp, end: Timestamp| end.max(Timestamp(start.0.saturating_add(1)));
        let mut events = Vec::with_capacity(2 * workflow.steps.len());
        for (at, step) in steps() {
            events.push((step.start, Event::Input(at)));
            events.push((after(step.start, step.end), Event::Output(std::cmp::Reverse(at))));
            if step.kind == StepKind::ModelCall && !workflow.content(at).input.is_empty() {
                let party = flow.party_of(at);
                flow.parties[party].has_prompt = true;
            }
        }
        for (at, hop) in workflow.each_hop() {
            let anchor = &workflow[hop.anchor];
            let (start, end) = hop
                .receiver
                .map_or((anchor.start, anchor.end), |run| (workflow[run].start, workflow[run].end));
            events.push((start, Event::Request(at)));
            events.extend(
                hop.waits.then(|| (after(start, end), Event::Result(std::cmp::Reverse(at)))),
            );
        }
        events.sort_unstable();

        let anchors = workflow.hops.iter().map(|hop| &workflow[hop.anchor]);
        let handing = anchors.chain(workflow.steps.iter().filter(|step| step.transfers));
        flow.handing_tools =
            handing.filter(|step| step.kind == StepKind::ToolCall).map(|step| step.name).collect();
        // Some frameworks call an agent, or end a run, through a tool that leaves no span.
        flow.handing_tools.extend(
            workflow.hops.iter().map(|hop| hop.handoff.receiver_name()).chain(["final_answer"]),
        );
        flow.starts = vec![0; workflow.steps.len()];
        let mut absent = HashMap::default();
        for (tick, (_, event)) in events.into_iter().enumerate() {
            match event {
                Event::Input(step) => flow.read_input(step, tick),
                Event::Output(step) => flow.read_output(step.0, tick),
                Event::Request(hop) => flow.cross(hop, Leg::Request, tick, &mut absent),
                Event::Result(hop) => flow.cross(hop.0, Leg::Result, tick, &mut absent),
            }
        }
        flow
    }

    fn read_input(&mut self, step: StepIx, at: Tick) {
        let (workflow, party) = (self.workflow, self.party_of(step));
        let (content, kind) = (workflow.content(step), workflow[step].kind);
        self.starts[step.index()] = at;
        let has_media = || content.input_parts().any(|part| part.kind == PartKind::Media);
        if self.first_gap.is_none()
            && (content.incomplete || content.withheld.is_some() || has_media())
        {
            self.first_gap = Some(at);
        }
        // An agent's span may hold a graph's whole state. Its prompts show what it really saw.
        if kind == StepKind::Handoff || (kind == StepKind::Agent && self.parties[party].has_prompt)
        {
            return;
        }
        let is_given = matches!(kind, StepKind::ModelCall | StepKind::Agent | StepKind::Decision);
        self.parties[party].has_task |=
            is_given && kind != StepKind::Decision && !content.input.is_empty();
        for message in &content.input {
            for part in &message.parts {
                let tool = self.tool_of(step, part);
                let voice = match part.kind {
                    _ if !is_given && tool.is_some_and(|it| self.handing_tools.contains(it)) => {
                        Voice::Payload
                    }
                    _ if !is_given => Voice::Arguments,
                    PartKind::ToolResult
                        if !tool.is_some_and(|it| self.handing_tools.contains(it)) =>
                    {
                        Voice::Result
                    }
                    _ if message.role == Role::System => Voice::Instructions,
                    _ => Voice::Told,
                };
                let text = self.note(&part.text, voice, tool, step, party, at);
                if is_given {
                    self.hear(text, party, at);
                }
            }
        }
    }

    fn read_output(&mut self, step: StepIx, at: Tick) {
        let (workflow, party) = (self.workflow, self.party_of(step));
        let (content, kind) = (workflow.content(step), workflow[step].kind);
        let fetches =
            matches!(kind, StepKind::ToolCall | StepKind::Retrieval | StepKind::MemoryRead);
        if fetches && content.output.is_empty() && !self.handing_tools.contains(workflow[step].name)
        {
            self.first_gap = self.first_gap.or(Some(at));
        }
        for message in &content.output {
            for part in &message.parts {
                let tool = self.tool_of(step, part);
                let hands = || {
                    tool.is_some_and(|it| {
                        self.handing_tools.contains(it.rsplit("_to_").next().unwrap_or(it))
                            && !fetches
                            || self.handing_tools.contains(it)
                    })
                };
                let voice = match part.kind {
                    _ if fetches && hands() => Voice::Told,
                    _ if fetches => Voice::Result,
                    PartKind::ToolResult => Voice::Result,
                    _ if matches!(message.role, Role::System | Role::User)
                        && kind == StepKind::Agent =>
                    {
                        Voice::Told
                    }
                    _ if kind == StepKind::Log && workflow[step].run.is_none() => Voice::Told,
                    PartKind::ToolCall if hands() => Voice::Payload,
                    PartKind::ToolCall => Voice::Arguments,
                    PartKind::Reasoning => Voice::Reasoning,
                    _ => Voice::Words,
                };
                let text = self.note(&part.text, voice, tool, step, party, at);
                if fetches {
                    self.hear(text, party, at);
                    // On a coarse clock, the next prompt can seem to come first.
                    let first = &mut self.texts[text];
                    if first.voice == Voice::Result
                        && workflow[first.step].kind == StepKind::ModelCall
                    {
                        (first.step, first.tool) = (step, tool);
                    }
                }
            }
        }
    }

    fn cross(&mut self, hop: HopIx, leg: Leg, at: Tick, absent: &mut HashMap<&'r str, Party>) {
        let (workflow, it) = (self.workflow, &self.workflow[hop]);
        let mut party = |run: Option<RunIx>, name: &'r str| match run {
            Some(run) => run.index(),
            None => *absent.entry(name).or_insert_with(|| {
                self.parties.push(PartyState { name: Some(name), ..PartyState::default() });
                self.parties.len() - 1
            }),
        };
        let ends =
            (party(it.sender, &it.handoff.sender), party(it.receiver, it.handoff.receiver_name()));
        let (from, to) = if leg == Leg::Request { ends } else { (ends.1, ends.0) };
        self.crossings.push(Crossing { hop, leg, from, to, at });
        for carried in workflow.carried(hop, leg) {
            // What only the receiver's records show may have had other things put in with it.
            let is_senders = workflow[carried.step].kind == StepKind::Handoff
                || leg == Leg::Result
                || self.party_of(carried.step) != to;
            let (voice, party) =
                if is_senders { (Voice::Payload, from) } else { (Voice::Told, to) };
            let text = self.note(carried.text, voice, None, carried.step, party, at);
            if matches!(self.texts[text].voice, Voice::Words | Voice::Arguments) {
                self.texts[text].voice = Voice::Payload;
            }
            self.parties[to].has_task |= leg == Leg::Request;
            self.hear(text, to, at);
        }
    }

    fn tool_of(&self, step: StepIx, part: &'r Part) -> Option<&'r str> {
        let step = &self.workflow[step];
        let is_call = matches!(
            step.kind,
            StepKind::ToolCall | StepKind::Retrieval | StepKind::MemoryRead | StepKind::MemoryWrite
        );
        if is_call { Some(step.name) } else { part.tool.as_deref() }
    }

    fn note(
        &mut self,
        passage: &'r Passage,
        voice: Voice,
        tool: Option<&'r str>,
        step: StepIx,
        party: Party,
        at: Tick,
    ) -> usize {
        if self.positions.len() <= passage.index() {
            self.positions.resize(passage.index() + 1, None);
        }
        *self.positions[passage.index()].get_or_insert_with(|| {
            self.texts.push(Text {
                words: passage,
                voice,
                tool,
                step,
                party,
                at,
                last_hearer: None,
            });
            self.texts.len() - 1
        })
    }

    fn hear(&mut self, text: usize, party: Party, at: Tick) {
        if self.texts[text].last_hearer.replace(party) != Some(party) {
            self.hearings.push(Hearing { text, party, at });
        }
    }

    pub fn start_of(&self, step: StepIx) -> Tick {
        self.starts.get(step.index()).copied().unwrap_or_default()
    }

    pub fn hands_off(&self, call: StepIx) -> bool {
        self.handing_tools.contains(self.workflow[call].name)
    }

    pub fn party_of(&self, step: StepIx) -> Party {
        self.workflow[step].run.map_or(self.workflow.runs.len(), RunIx::index)
    }

    /// `None` for steps that no agent is known to have taken.
    pub fn agent(&self, party: Party) -> Option<&'r str> {
        self.parties[party].name
    }

    pub fn name(&self, party: Party) -> &'r str {
        self.agent(party).unwrap_or("the application")
    }

    /// Whether the two are one agent, in the same run or in two.
    pub fn is_same_agent(&self, one: Party, other: Party) -> bool {
        self.agent(one) == self.agent(other)
    }

    /// Whether the record shows what the party was asked to do.
    pub fn has_task(&self, party: Party) -> bool {
        self.parties[party].has_task
    }

    pub fn position(&self, passage: &Passage) -> Option<usize> {
        *self.positions.get(passage.index())?
    }

    /// In order of party, and then of time.
    pub fn hearings_of(&self, text: usize) -> &[Hearing] {
        &self.by_text.get_or_init(|| {
            let mut lists = grouped(&self.hearings, self.texts.len(), |it| it.text);
            lists.iter_mut().for_each(|list| list.sort_by_key(|it| it.party));
            lists
        })[text]
    }

    /// In order of time.
    pub fn heard_by(&self, party: Party) -> &[Hearing] {
        &self.by_party.get_or_init(|| grouped(&self.hearings, self.parties.len(), |it| it.party))
            [party]
    }

    /// When the party was first given the text.
    pub fn heard_at(&self, party: Party, text: usize) -> Option<Tick> {
        let hearings = self.hearings_of(text);
        let first = hearings.get(hearings.partition_point(|it| it.party < party))?;
        (first.party == party).then_some(first.at)
    }

    /// Whether the party had been given the text, or had written it, by then.
    pub fn had_seen(&self, party: Party, text: usize, by: Tick) -> bool {
        let own = &self.texts[text];
        (own.party == party && own.at <= by)
            || self.heard_at(party, text).is_some_and(|at| at <= by)
    }

    /// The legs that left the party at `since` or later.
    pub fn leaving(&self, party: Party, since: Tick) -> &[Crossing] {
        let all = &self
            .crossings_from
            .get_or_init(|| grouped(&self.crossings, self.parties.len(), |it| it.from))[party];
        &all[all.partition_point(|it| it.at < since)..]
    }

    /// The leg by which a statement most likely went on its way to `to`.
    pub fn crossing_after(&self, text: usize, to: Option<Party>) -> Option<Crossing> {
        let legs = self.leaving(self.texts[text].party, self.texts[text].at);
        legs.iter().find(|it| Some(it.to) == to).or(legs.first()).copied()
    }

    /// Where a text came from, as the end of a sentence: "ocr_service returned it".
    pub fn origin(&self, text: usize) -> String {
        let (text, name) = (&self.texts[text], self.name(self.texts[text].party));
        match text.voice {
            Voice::Instructions => format!("{name}'s instructions gave it"),
            Voice::Told => format!("{name} was given it"),
            Voice::Result => format!("{} returned it", text.tool.unwrap_or("a tool")),
            _ => format!("{name} stated it"),
        }
    }
}

fn grouped<T: Copy>(items: &[T], groups: usize, group: impl Fn(&T) -> usize) -> Vec<Vec<T>> {
    let mut lists = vec![Vec::new(); groups];
    items.iter().for_each(|item| lists[group(item)].push(*item));
    lists
}
