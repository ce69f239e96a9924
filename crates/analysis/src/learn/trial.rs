//! What a set of rules would have found in history.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{FindingGroup, Grouping, Kind, Severity, Unverified, Workflow};

/// Adds up workflows that were read under the rules on trial.
#[derive(Debug, Default)]
pub struct Trial {
    workflows: u64,
    flagged: u64,
    groups: Grouping,
    /// The first reason for each check that lacked its data.
    unverified: BTreeMap<Kind, String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TrialResult {
    pub workflows: u64,
    /// Those with a warning or an error.
    pub flagged: u64,
    pub groups: Vec<FindingGroup>,
    /// The checks that lacked their data in some workflow.
    pub unverified: Vec<Unverified>,
}

impl Trial {
    pub fn observe(&mut self, workflow: Workflow) {
        self.workflows += 1;
        self.flagged += u64::from(workflow.findings.iter().any(|it| it.severity > Severity::Info));
        for finding in &workflow.findings {
            self.groups.add(FindingGroup::of(finding, workflow.started_at));
        }
        for Unverified { check, reason } in workflow.unverified {
            self.unverified.entry(check).or_insert(reason);
        }
    }

    pub fn result(self) -> TrialResult {
        let unverified = self.unverified.into_iter();
        TrialResult {
            workflows: self.workflows,
            flagged: self.flagged,
            groups: self.groups.into_groups(),
            unverified: unverified.map(|(check, reason)| Unverified { check, reason }).collect(),
        }
    }
}
