//! Memory that projects share, so that one which floods the server cannot keep out the others.

use std::collections::BTreeMap;

use crate::Project;

/// The bytes that each project holds.
#[derive(Default)]
pub struct Shares {
    total: usize,
    held: BTreeMap<Project, usize>,
}

impl Shares {
    pub fn total(&self) -> usize {
        self.total
    }

    pub fn of(&self, project: &Project) -> usize {
        self.held.get(project).copied().unwrap_or(0)
    }

    pub fn add(&mut self, project: &Project, bytes: usize) {
        self.total += bytes;
        match self.held.get_mut(project) {
            Some(held) => *held += bytes,
            None => drop(self.held.insert(project.clone(), bytes)),
        }
    }

    pub fn remove(&mut self, project: &Project, bytes: usize) {
        self.total -= bytes;
        match self.held.get_mut(project) {
            Some(held) if *held > bytes => *held -= bytes,
            _ => drop(self.held.remove(project)),
        }
    }

    /// Any project may use what is free of `capacity`. When nothing is, those that hold under a
    /// sixteenth of it still have a quarter of it between them, whatever the others hold.
    pub fn has_room(&self, project: &Project, capacity: usize) -> bool {
        let is_modest = |held: &usize| *held < capacity / 16;
        let modest = || self.held.values().copied().filter(is_modest).sum::<usize>();
        self.total < capacity || (is_modest(&self.of(project)) && modest() < capacity / 4)
    }
}
