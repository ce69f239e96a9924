//! Counting what was seen, and telling the usual from the rare.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::settings::Interval;

/// In how many workflows each thing was seen.
#[derive(Debug, Clone)]
pub(super) struct Tally<T>(pub BTreeMap<T, u64>);

impl<T> Default for Tally<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Ord + Clone> Tally<T> {
    /// Counts what one workflow showed, once each.
    pub fn count(&mut self, seen: impl IntoIterator<Item = T>) {
        for thing in BTreeSet::from_iter(seen) {
            *self.0.entry(thing).or_default() += 1;
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        for (thing, count) in &other.0 {
            *self.0.entry(thing.clone()).or_default() += count;
        }
    }
}

impl Tally<u32> {
    /// The highest value, leaving out rare ones that stand apart from the rest.
    pub fn usual_most(&self, of: u64) -> Option<u32> {
        let mut from_here_up: u64 = self.0.values().sum();
        let mut most = None;
        for (value, count) in &self.0 {
            if most.is_some_and(|most| value - most > 1) && is_rare(from_here_up, of) {
                break;
            }
            most = Some(*value);
            from_here_up -= count;
        }
        most
    }
}

/// Whether something seen in `count` of `of` workflows is too rare to be allowed unasked.
pub(super) fn is_rare(count: u64, of: u64) -> bool {
    match count {
        1 => of >= 20,
        2 => of >= 100,
        _ => count * 200 < of,
    }
}

/// Gives rare things that differ only in their ids, such as `doc:17` and `doc:90`, one pattern.
/// Pairs each thing that joins such a family with the family's pattern.
pub(super) fn families<'t, T: Ord + Clone>(
    counts: impl Iterator<Item = (&'t T, u64)>,
    of: u64,
    pattern_of: impl Fn(&T) -> Option<T>,
) -> BTreeMap<&'t T, T> {
    const FEWEST_MEMBERS: usize = 10;
    let mut members = BTreeMap::<T, Vec<&T>>::new();
    for (thing, _) in counts.filter(|(_, count)| is_rare(*count, of)) {
        if let Some(pattern) = pattern_of(thing) {
            members.entry(pattern).or_default().push(thing);
        }
    }
    let large = members.into_iter().filter(|(_, things)| things.len() >= FEWEST_MEMBERS);
    large
        .flat_map(|(pattern, things)| things.into_iter().map(move |it| (it, pattern.clone())))
        .collect()
}

/// The pattern of a name, with `*` for each id in it: `loan-8841` gives `loan-*`.
pub(super) fn generalise(name: &str) -> String {
    let mut pattern = String::new();
    let mut gap = "";
    let mut rest = name;
    while !rest.is_empty() {
        let word_end = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
        let (word, after) = rest.split_at(word_end);
        let follows_id = pattern.ends_with('*');
        // A UUID's group may by chance hold only letters.
        let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit())
            && word.len() >= if follows_id { 4 } else { 8 };
        match is_hex || word.contains(|c: char| c.is_ascii_digit()) {
            true if follows_id => {}
            true => pattern.extend([gap, "*"]),
            false => pattern.extend([gap, word]),
        }
        (gap, rest) = after.split_at(after.find(char::is_alphanumeric).unwrap_or(after.len()));
    }
    pattern.push_str(gap);
    if pattern.trim().is_empty() { "*".to_owned() } else { pattern }
}

/// Lengths of time, to within a tenth, in little memory however many there are.
#[derive(Debug, Clone, Default)]
pub(super) struct Durations(Tally<u32>);

impl Durations {
    const STEPS_PER_DOUBLING: f64 = 8.0;
    /// How far above the usual a limit stands.
    const HEADROOM: u32 = 3;

    pub fn extend(&mut self, length: Option<Duration>) {
        let step =
            |it: Duration| (it.as_millis() as f64).max(1.0).log2() * Self::STEPS_PER_DOUBLING;
        self.0.count(length.map(|it| step(it).ceil() as u32));
    }

    pub fn absorb(&mut self, other: &Self) {
        self.0.absorb(&other.0);
    }

    /// What all but the rare stayed within.
    pub fn usual(&self) -> Option<Interval> {
        let all = self.0.0.values().sum();
        let mut above = 0;
        let (step, _) = self.0.0.iter().rev().find(|(_, count)| {
            above += **count;
            !is_rare(above, all)
        })?;
        let millis = (f64::from(*step) / Self::STEPS_PER_DOUBLING).exp2().ceil();
        Some(rounded_up(Duration::from_millis(millis as u64)))
    }

    pub fn limit(&self, at_least: Interval) -> Option<Interval> {
        Some(rounded_up(self.usual()?.0.saturating_mul(Self::HEADROOM)).max(at_least))
    }
}

/// To a length that a person would write.
fn rounded_up(length: Duration) -> Interval {
    let millis = length.as_millis() as u64;
    let units = [86_400_000, 3_600_000, 60_000, 1000, 100, 10];
    let unit = units.into_iter().find(|unit| millis >= 4 * unit).unwrap_or(1);
    Interval(Duration::from_millis(millis.div_ceil(unit) * unit))
}
