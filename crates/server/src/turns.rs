//! Turns at something scarce. A project queues first behind its own requests, so however many it
//! makes, another project's waits for few of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tracebaton_store::Project;

use crate::problem::{Problem, Result};

/// How many projects can each have all that one may.
const BUSY_PROJECTS: usize = 3;

pub struct Turns {
    for_a_project: usize,
    all: Semaphore,
    projects: Mutex<HashMap<Project, Arc<Semaphore>>>,
}

pub type Turn<'a> = (OwnedSemaphorePermit, SemaphorePermit<'a>);

pub fn too_many_requests() -> Problem {
    Problem::unavailable("too many requests are under way")
}

impl Turns {
    pub fn new(for_a_project: usize) -> Self {
        let all = Semaphore::new(BUSY_PROJECTS * for_a_project);
        Self { for_a_project, all, projects: Mutex::default() }
    }

    /// A request that wants more than a project may have is its project's only one.
    pub async fn take(
        &self,
        project: &Project,
        wanted: usize,
        patience: Duration,
    ) -> Result<Turn<'_>> {
        let permits = wanted.min(self.for_a_project) as u32;
        let waiting = async {
            let own = self.queue_of(project).acquire_many_owned(permits).await;
            own.ok().zip(self.all.acquire_many(permits).await.ok())
        };
        // Otherwise a task that has done much without a pause is made to wait, even for a free turn.
        let waiting = tokio::task::unconstrained(waiting);
        tokio::time::timeout(patience, waiting).await.ok().flatten().ok_or_else(too_many_requests)
    }

    fn queue_of(&self, project: &Project) -> Arc<Semaphore> {
        let mut projects = self.projects.lock();
        if !projects.contains_key(project) {
            projects.retain(|_, queue| Arc::strong_count(queue) > 1);
        }
        let queue = projects.entry(project.clone());
        queue.or_insert_with(|| Semaphore::new(self.for_a_project).into()).clone()
    }
}
