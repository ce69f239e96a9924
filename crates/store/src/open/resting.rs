//! The records of workflows that a cluster's worker sealed in mid-flight. Without them, a long
//! workflow would be read back from the bucket every few seconds.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::group::Sealed;
use super::{Group, GroupId, Open};
use crate::segment::Number;

#[derive(Default)]
pub struct Resting {
    /// In the order in which they were sealed.
    queue: BTreeMap<u64, Rested>,
    places: HashMap<Number, u64>,
    weight: usize,
}

struct Rested {
    number: Number,
    revision: u32,
    weight: usize,
    sealed: Sealed,
}

impl Resting {
    /// Keeps a group that has just been sealed, if more of it is to come, within `budget`.
    pub fn keep(&mut self, group: &mut Group, budget: usize) {
        let is_over = group.workflow().is_none_or(|it| it.whole) && group.bases.is_empty();
        if is_over || !group.is_read() {
            return;
        }
        let (number, revision) = (group.number(), group.revisions() + 1);
        let weight = group.fresh_weight + group.sealed_weight();
        let mut sealed = group.sealed.take().unwrap_or_default();
        sealed.records.append(&mut group.fresh);
        self.take(number);
        let place = self.queue.last_key_value().map_or(0, |(last, _)| last + 1);
        self.queue.insert(place, Rested { number, revision, weight, sealed });
        self.places.insert(number, place);
        self.weight += weight;
        while let Some((_, oldest)) = self.queue.first_key_value().filter(|_| self.weight > budget)
        {
            self.take(oldest.number);
        }
    }

    fn take(&mut self, number: Number) -> Option<Rested> {
        let rested = self.queue.remove(&self.places.remove(&number)?)?;
        self.weight -= rested.weight;
        Some(rested)
    }
}

impl Open {
    /// Gives a group the records of the workflow that it continues, unless another node has added
    /// to that since.
    pub fn wake(&mut self, id: GroupId) {
        let group = self.groups.get_mut(&id).expect("the group is live");
        if let ([base], None) = (&group.bases[..], &group.sealed) {
            let rested = self.resting.take(base.number);
            group.sealed =
                rested.filter(|it| it.revision == base.version.revision).map(|it| it.sealed);
        }
    }
}
