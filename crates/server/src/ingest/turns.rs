//! Turns at the memory in which requests are unpacked. A project queues first behind its own
//! requests, so however many it sends, another project's waits for few of them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tracebaton_store::Project;

/// In KiB. A request that needs more than this is its project's only one.
const FOR_A_PROJECT: usize = 128 << 10;
const FOR_ALL: usize = 3 * FOR_A_PROJECT;

pub struct Turns {
    all: Semaphore,
    projects: Mutex<HashMap<Project, Arc<Semaphore>>>,
}

pub type Turn<'a> = (OwnedSemaphorePermit, SemaphorePermit<'a>);

impl Turns {
    pub fn new() -> Self {
        Self { all: Semaphore::new(FOR_ALL), projects: Mutex::default() }
    }

    pub async fn take(&self, project: &Project, bytes: usize) -> Turn<'_> {
        let permits = (bytes >> 10).min(FOR_A_PROJECT) as u32;
        let own = self.queue_of(project).acquire_many_owned(permits).await;
        own.ok().zip(self.all.acquire_many(permits).await.ok()).expect("neither is ever closed")
    }

    fn queue_of(&self, project: &Project) -> Arc<Semaphore> {
        let mut projects = self.projects.lock();
        if !projects.contains_key(project) {
            projects.retain(|_, queue| Arc::strong_count(queue) > 1);
        }
        projects
            .entry(project.clone())
            .or_insert_with(|| Semaphore::new(FOR_A_PROJECT).into())
            .clone()
    }
}
