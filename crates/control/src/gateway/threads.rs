//! Finds the trace of a call that came without trace context.
//!
//! A call leaves *cues* to what may follow it: the id and arguments of each tool call that a model
//! asked for, the words that it said, the message that an agent was handed. A later call of that
//! agent that repeats one exactly continues the same trace, and spends the cue. A cue that two
//! traces have left leads nowhere.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use tracebaton_model::{SpanId, Timestamp, TraceId};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::hash;

/// Cues are kept for one to two generations, which end at this age or size.
const GENERATION: Duration = Duration::from_secs(15 * 60);
const CUES_IN_GENERATION: usize = 50_000;

/// Bytes below which words, such as "Yes, please", say nothing of where they came from.
const FEWEST_BYTES: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cue(u128);

impl Cue {
    fn new(kind: &str, text: &[u8]) -> Self {
        Self(xxh3_128_with_seed(text, xxh3_64(kind.as_bytes())))
    }

    pub fn call_id(id: &str) -> Self {
        Self::new("call", id.as_bytes())
    }

    /// The name counts only where there are no arguments, since clients add prefixes to it.
    pub fn tool(name: &str, arguments: &str) -> Option<Self> {
        let arguments = hash::canonical(arguments)?;
        Some(Self::new("tool", if arguments == "{}" { name } else { &arguments }.as_bytes()))
    }

    /// Words of a model's, which its agent may hand on.
    pub fn said(words: &str) -> Option<Self> {
        Self::words("said", words)
    }

    /// Words handed to an agent, which it may put to its model.
    pub fn handed(words: &str) -> Option<Self> {
        Self::words("handed", words)
    }

    fn words(kind: &str, words: &str) -> Option<Self> {
        let words = words.trim();
        (words.len() >= FEWEST_BYTES).then(|| Self::new(kind, words.as_bytes()))
    }

    pub fn response(id: &str) -> Self {
        Self::new("response", id.as_bytes())
    }

    pub fn task(receiver: &str, id: &str) -> Self {
        Self::new("task", id.as_bytes()).within(receiver)
    }

    /// The cue as only one project or agent can follow it.
    pub fn within(self, scope: &str) -> Self {
        Self::new(scope, &self.0.to_le_bytes())
    }
}

/// Where a span goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub trace_id: TraceId,
    pub parent_id: Option<SpanId>,
}

#[derive(Clone, Copy)]
enum Lead {
    /// For this many more calls.
    To(Place, u32),
    Ambiguous,
}

#[derive(Default)]
pub struct Threads(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    began: Timestamp,
    young: HashMap<Cue, Lead>,
    old: HashMap<Cue, Lead>,
}

impl Threads {
    pub(super) fn leave(&self, cue: Cue, place: Place, now: Timestamp) {
        let mut leads = self.at(now);
        let lead = match leads.get(cue).copied() {
            None | Some(Lead::To(_, 0)) => Lead::To(place, 1),
            Some(Lead::To(other, uses)) if other.trace_id == place.trace_id => {
                Lead::To(place, uses.saturating_add(1))
            }
            // In place, so that it is forgotten in time however often it is left.
            Some(_) => return leads.get(cue).into_iter().for_each(|it| *it = Lead::Ambiguous),
        };
        leads.young.insert(cue, lead);
    }

    /// For a cue that means only one thing at a time.
    pub(super) fn replace(&self, cue: Cue, place: Place, now: Timestamp) {
        self.at(now).young.insert(cue, Lead::To(place, 1));
    }

    pub(super) fn follow(&self, cue: Cue, now: Timestamp) -> Option<Place> {
        let lead = self.at(now).get(cue).copied();
        match lead {
            Some(Lead::To(place, 1..)) => Some(place),
            _ => None,
        }
    }

    /// What the cue announced has happened in this trace.
    pub(super) fn spend(&self, cue: Cue, trace_id: TraceId, now: Timestamp) {
        let mut leads = self.at(now);
        if let Some(Lead::To(place, uses)) = leads.get(cue)
            && place.trace_id == trace_id
        {
            *uses = uses.saturating_sub(1);
        }
    }

    fn at(&self, now: Timestamp) -> MutexGuard<'_, Generations> {
        let mut leads = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let age = now.since(leads.began);
        if age >= 2 * GENERATION {
            *leads = Generations { began: now, ..Generations::default() };
        } else if age >= GENERATION || leads.young.len() >= CUES_IN_GENERATION {
            let Generations { began, young, old } = &mut *leads;
            std::mem::swap(young, old);
            young.clear();
            *began = now;
        }
        leads
    }
}

impl Generations {
    fn get(&mut self, cue: Cue) -> Option<&mut Lead> {
        self.young.get_mut(&cue).or_else(|| self.old.get_mut(&cue))
    }
}
