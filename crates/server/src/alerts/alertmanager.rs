//! Alerts for Alertmanager's API, which is told what is firing rather than what happened.
//!
//! A group of findings is one alert. It fires while it has an open or acknowledged finding from
//! the last day, and Alertmanager must hear so again and again, or it lets the alert expire.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use tracebaton_analysis::{FindingGroup, FindingGroupId, Severity};
use tracebaton_model::Timestamp;
use tracebaton_store::{Change, Interest, Project, Result, Store, now};

use super::batch::{Alert, page};

pub(super) const RESEND_EVERY: Duration = Duration::from_secs(60);
/// Outlasts a few failed resends.
const EXPIRES_AFTER: Duration = Duration::from_secs(5 * 60);
const FIRES_FOR: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Default)]
pub(super) struct Board {
    alerts: BTreeMap<(Project, FindingGroupId), Shown>,
    /// Whether it has been filled from the store since the server started.
    is_filled: bool,
}

#[derive(Clone)]
struct Shown {
    group: FindingGroup,
    /// When it stopped firing, or will if no more is found.
    ends: Timestamp,
}

impl Board {
    pub fn needs_resending(&self) -> bool {
        !self.alerts.is_empty()
    }

    /// Takes in what has happened, and returns the whole board, if there is anything on it.
    pub async fn update(
        &mut self,
        store: &Store,
        interest: &Interest,
        news: Vec<Alert>,
        own_url: &str,
    ) -> Result<Option<Value>> {
        let now = now();
        self.alerts.retain(|_, shown| now < shown.ends + EXPIRES_AFTER);
        let mut ending = Vec::new();
        for Alert { project, change, group, .. } in news {
            match change {
                Change::Raised => self.fire(project, group, now + FIRES_FOR),
                _ => ending.push((project, group)),
            }
        }
        if !(self.is_filled && ending.is_empty()) {
            // Only the store knows whether a group has other findings that still stand.
            for (project, group) in ending {
                self.alerts.entry((project, group.id)).or_insert(Shown { group, ends: now }).ends =
                    now;
            }
            for (project, group) in store.standing_groups(now - FIRES_FOR).await? {
                if interest.project.as_ref().is_none_or(|wanted| *wanted == project)
                    && interest.min_severity.is_some_and(|min| min <= group.severity)
                {
                    let ends = group.last_seen + FIRES_FOR;
                    self.fire(project, group, ends);
                }
            }
            self.is_filled = true;
        }
        let alerts = self.alerts.iter().map(|((project, _), it)| alert(project, it, own_url));
        Ok(self.needs_resending().then(|| alerts.collect()))
    }

    fn fire(&mut self, project: Project, mut group: FindingGroup, ends: Timestamp) {
        let key = (project, group.id);
        if let Some(firing) = self.alerts.get(&key).filter(|it| it.ends > now()) {
            group.first_seen = group.first_seen.min(firing.group.first_seen);
        }
        self.alerts.insert(key, Shown { group, ends });
    }
}

fn alert(project: &Project, Shown { group, ends }: &Shown, own_url: &str) -> Value {
    // Alertmanager's routes and receivers conventionally call the top severity `critical`.
    let severity = match group.severity {
        Severity::Error => "critical".to_owned(),
        lesser => lesser.to_string(),
    };
    let mut labels = json!({"alertname": group.kind, "severity": severity, "service": "tracebaton", "project": project});
    for (label, agent) in
        [("sender", &group.sender), ("receiver", &group.receiver), ("agent", &group.agent)]
    {
        agent.iter().for_each(|agent| labels[label] = agent.as_str().into());
    }
    json!({
        "labels": labels,
        "annotations": {"summary": group.message, "group": group.id},
        "startsAt": group.first_seen.min(*ends),
        "endsAt": (now() + EXPIRES_AFTER).min(*ends),
        "generatorURL": page(own_url, group),
    })
}
