//! `cycle`: a task goes round the same ring of agents too often, or twice without changing.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{Expected, Report};
use crate::reconstruct::{HopIx, Reconstruction, RunIx, StepKind};
use crate::{HandoffOrigin, Kind, Leg, Severity, TaskState};

/// Bounds the search back along a chain, so that a long pipeline costs linear time.
const LARGEST_RING: usize = 32;

/// Words below which what one agent left another may be a set phrase, such as "Transferring you".
const FEWEST_WORDS: usize = 8;

/// The SHA-256 of no bytes, and of the JSON texts `{}`, `[]`, `""` and `null`.
const EMPTY_PAYLOADS: [&str; 5] = [
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a",
    "4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945",
    "12ae32cb1ec02d01eda3581b127c1fee3b0dc53572ed6baf239721a03d82e126",
    "74234e98afe7498fb5daf1f36ac2d78acc339464f950703b8c019892f982b90b",
];

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    let limit = rules.max_rounds;
    let mut reported = HashSet::default();
    let mut raise = |at: HopIx, ring: Vec<&str>, how: String| {
        let members = ring.iter().sorted().join("\n");
        if reported.insert(members.clone()) {
            let message = format!("a task went round {} -> {} {how}", ring.join(" -> "), ring[0]);
            let what = (Kind::Cycle, Severity::Warning);
            report.raise(workflow.edge_finding(rules, what, at, message).once_in_trace(&members));
        }
    };
    for lap in laps(workflow) {
        let ring = || {
            let mut ring: Vec<_> = chain(workflow, lap.end).take(lap.size).collect();
            ring.reverse();
            ring.into_iter().map(|hop| workflow[hop].handoff.sender.as_str()).collect()
        };
        if lap.counted > limit {
            raise(lap.end, ring(), format!("more than {limit} times in a row"));
        } else if lap.rounds >= 2 && is_unchanged(workflow, &lap) {
            raise(lap.end, ring(), "twice with an unchanged payload".to_owned());
        }
    }
    for (at, times) in repeated_requests(workflow) {
        let handoff = &workflow[at].handoff;
        if handoff.origin == HandoffOrigin::Recorded || times > limit {
            let ring = vec![handoff.sender.as_str(), handoff.receiver_name()];
            raise(at, ring, "again and again with an unchanged payload".to_owned());
        }
    }
}

/// A task's return to where it was, by way of other agents.
pub(crate) struct Lap {
    /// The hop that completes it.
    end: HopIx,
    /// The hops in one round.
    size: usize,
    /// How many times in a row the task has now gone round this ring.
    rounds: u32,
    /// The rounds that count against `max_rounds`: none for a supervisor's, or for recursion,
    /// which is a matter of depth.
    pub counted: u32,
}

pub(crate) fn laps(workflow: &Reconstruction) -> Vec<Lap> {
    // For each hop: the size of the ring it closes, and how many hops in a row closed one as large.
    let mut streaks: Vec<(usize, usize)> = Vec::with_capacity(workflow.hops.len());
    let mut laps = Vec::new();
    let mut partners = HashMap::<&str, HashSet<&str>>::default();
    for (at, hop) in workflow.each_hop() {
        let left_from = |earlier: HopIx| {
            Some(&workflow[earlier].handoff.sender) == hop.handoff.receiver.as_ref()
        };
        let size =
            chain(workflow, at).take(LARGEST_RING).position(left_from).map_or(0, |it| it + 1);
        let streak = match hop.previous.map(|previous| streaks[previous.index()]) {
            Some((same, streak)) if same == size => streak + 1,
            _ => 1,
        };
        streaks.push((size, streak));
        if size > 0 && (streak - 1) % size == 0 {
            let rounds = (1 + (streak - 1) / size) as u32;
            laps.push(Lap { end: at, size, rounds, counted: if size > 1 { rounds } else { 0 } });
        }
        if size == 2 {
            partners.entry(hop.handoff.receiver_name()).or_default().insert(&hop.handoff.sender);
        }
    }
    // An agent that several others each hand back to is a supervisor. Unless one task id goes
    // round, its turns with one of them are different jobs.
    for lap in laps.iter_mut().filter(|lap| lap.size == 2) {
        let handoff = &workflow[lap.end].handoff;
        let supervises = |agent: &str| partners.get(agent).is_some_and(|it| it.len() > 1);
        let earlier = chain(workflow, lap.end).nth(2).map(|hop| &workflow[hop].handoff.task_id);
        let is_one_task = handoff.task_id.is_some() && earlier == Some(&handoff.task_id);
        if supervises(handoff.receiver_name()) && !is_one_task {
            lap.counted = 0;
        }
    }
    laps
}

/// A hop and those that led to it, latest first.
fn chain(workflow: &Reconstruction, from: HopIx) -> impl Iterator<Item = HopIx> {
    std::iter::successors(Some(from), |hop| workflow[*hop].previous)
}

/// Whether the last round carried something, and on each hop what the round before did.
fn is_unchanged(workflow: &Reconstruction, lap: &Lap) -> bool {
    let hops = chain(workflow, lap.end).take(2 * lap.size);
    let payloads: Vec<_> = hops.map(|hop| payload(workflow, hop)).collect();
    let (last, before) = payloads.split_at(lap.size);
    last == before && last.iter().any(|it| !it.is_empty())
}

/// A sender that waits closes the ring with each answer. These are the hops on which one asked
/// again for exactly what it had just been given, with how many times in a row it has asked.
fn repeated_requests(workflow: &Reconstruction) -> Vec<(HopIx, u32)> {
    let mut latest = HashMap::<RunIx, (HopIx, u32)>::default();
    let mut repeats = Vec::new();
    for (at, hop) in workflow.each_hop().filter(|(_, hop)| hop.waits) {
        let Some(sender) = hop.sender else { continue };
        let repeats_last = |(last, _): &&(HopIx, u32)| {
            let before = &workflow[*last];
            let answered = before.receiver.map(|run| workflow[run].end);
            before.handoff.receiver == hop.handoff.receiver
                && before.handoff.state == TaskState::Completed
                && answered.is_some_and(|end| end <= workflow[hop.anchor].start)
                && {
                    let sent = payload(workflow, at);
                    !sent.is_empty() && sent == payload(workflow, *last)
                }
        };
        let times = latest.get(&sender).filter(repeats_last).map_or(1, |(_, times)| times + 1);
        latest.insert(sender, (at, times));
        if times > 1 {
            repeats.push((at, times));
        }
    }
    repeats
}

/// What tells one payload from another: its hash, or else its text. Nothing if it is empty.
fn payload<'w>(workflow: &'w Reconstruction, at: HopIx) -> Vec<&'w str> {
    let hop = &workflow[at];
    if let Some(hash) = &hop.handoff.payload.sent_sha256 {
        let is_empty = EMPTY_PAYLOADS.iter().any(|it| hash.eq_ignore_ascii_case(it));
        return if is_empty { Vec::new() } else { vec![hash] };
    }
    let carried = workflow.carried(at, Leg::Request).into_iter().filter(|carried| {
        let step = &workflow[carried.step];
        match step.kind {
            StepKind::Handoff | StepKind::ToolCall if !step.transfers => {
                carried.text.contains(char::is_alphanumeric) && &**carried.text != "null"
            }
            _ => carried.text.split_whitespace().nth(FEWEST_WORDS - 1).is_some(),
        }
    });
    carried.map(|carried| &**carried.text).collect()
}
