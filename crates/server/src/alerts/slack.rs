//! Messages for Slack's incoming webhooks, which Mattermost and Rocket.Chat also take.

use itertools::Itertools;
use serde_json::{Value, json};
use tracebaton_store::{Change, Project};

use super::batch::Alert;

const MOST_LINES: usize = 15;
const LONGEST_MESSAGE: usize = 300;

pub(super) fn message(alerts: &[Alert]) -> Option<Value> {
    let more = alerts.len().checked_sub(MOST_LINES).filter(|more| *more > 0);
    let more = more.map(|more| format!("and {more} more groups of findings"));
    let text = alerts.iter().take(MOST_LINES).map(line).chain(more).join("\n");
    (!alerts.is_empty()).then(|| json!({"text": text, "unfurl_links": false}))
}

fn line(Alert { project, change, group, url, .. }: &Alert) -> String {
    let state =
        if *change == Change::Raised { group.severity.to_string() } else { change.to_string() };
    let times = if group.count > 1 { format!(" ({} times)", group.count) } else { String::new() };
    let place =
        if *project == Project::default() { String::new() } else { format!(" in {project}") };
    format!("*{state}* <{url}|{}>{times}{place}: `{}`", group.kind, as_code(&group.message))
}

/// Agents' names come from telemetry. Within backticks and with these three characters escaped,
/// they can neither mention anyone nor become a link.
fn as_code(message: &str) -> String {
    let plain = |c: char| if c == '`' || c.is_control() { ' ' } else { c };
    let text: String = message.chars().take(LONGEST_MESSAGE).map(plain).collect();
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
