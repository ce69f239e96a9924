//! Feed entries sorted into groups, so that many findings of one fault make one alert.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use tracebaton_analysis::{FindingGroup, FindingId, WorkflowId};
use tracebaton_store::{Change, FeedEntry, News, Project};

/// The findings of one group to which the same thing happened.
#[derive(Debug, Serialize)]
pub(super) struct Alert {
    pub project: Project,
    pub change: Change,
    #[serde(flatten)]
    pub group: FindingGroup,
    /// The page of the latest finding's workflow.
    pub url: String,
    pub findings: Vec<Member>,
}

#[derive(Debug, Serialize)]
pub(super) struct Member {
    id: FindingId,
    workflow_id: WorkflowId,
}

/// What was raised comes before what ended, the gravest first. A finding that ended and was raised
/// again is only raised, so that the last word on each is the true one.
pub(super) fn alerts(entries: &[FeedEntry], own_url: &str) -> Vec<Alert> {
    let findings = entries.iter().filter_map(|entry| match &entry.news {
        News::Finding(change, stored) => Some((entry, *change, stored)),
        News::Notice(..) => None,
    });
    let raised = findings.clone().filter(|(_, change, _)| *change == Change::Raised);
    let last_raised: HashMap<_, _> = raised
        .map(|(entry, _, it)| ((&entry.project, it.finding.id, it.group), entry.sequence))
        .collect();
    let mut alerts = BTreeMap::<_, Alert>::new();
    for (entry, change, stored) in findings {
        let finding = &stored.finding;
        let again = last_raised.get(&(&entry.project, finding.id, stored.group));
        if again.is_some_and(|sequence| *sequence > entry.sequence) {
            continue;
        }
        let group = FindingGroup::of(finding, stored.found_at);
        let key = (change, std::cmp::Reverse(group.severity), &entry.project, group.id);
        let alert = alerts
            .entry(key)
            .and_modify(|it| it.group.absorb(group.clone()))
            .or_insert_with(|| Alert {
                project: entry.project.clone(),
                change,
                group,
                url: String::new(),
                findings: Vec::new(),
            });
        alert.findings.push(Member { id: finding.id, workflow_id: finding.workflow_id });
    }
    let with_url = |alert: Alert| Alert { url: page(own_url, &alert.group), ..alert };
    alerts.into_values().map(with_url).collect()
}

pub(super) fn page(own_url: &str, group: &FindingGroup) -> String {
    format!("{own_url}/workflows/{}", group.workflow_id)
}
