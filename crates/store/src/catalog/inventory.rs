//! The inventory: every agent seen, with its versions, tools, scopes and receivers.

use std::borrow::Cow;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tracebaton_analysis::join::Key;
use tracebaton_analysis::{HandoffOrigin, Kind, Rules, Workflow};
use tracebaton_model::Timestamp;
use utoipa::ToSchema;

use super::sql::query;
use super::{Catalog, Transaction, nanos};
use crate::{Project, Result};

/// The most rows read for one answer, newest first, in case names hold ids.
const MOST_SIGHTINGS: i64 = 50_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Sighted {
    pub name: String,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SightedAgent {
    #[serde(flatten)]
    pub agent: Sighted,
    /// Whether it is in the rules' `known_agents`. Null if they have no such list.
    pub known: Option<bool>,
    pub versions: Vec<Sighted>,
    /// Those that it called.
    pub tools: Vec<Sighted>,
    /// Those that it was granted.
    pub scopes: Vec<Sighted>,
    /// The agents that it handed off to.
    pub hands_to: Vec<Sighted>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Aspect {
    Itself,
    Version,
    Tool,
    Scope,
    Receiver,
}

tracebaton_model::named_variants!(Aspect);

/// The first and last time of each agent, aspect and name. Seeing a thing again changes nothing,
/// so revisions and replays need no care.
#[derive(Default)]
pub struct Sightings<'a>(HashMap<Thing<'a>, (Timestamp, Timestamp)>);

type Thing<'a> = (Cow<'a, str>, Aspect, Cow<'a, str>);

impl<'a> Sightings<'a> {
    pub fn of(workflows: impl Iterator<Item = &'a Workflow>) -> Self {
        let mut all = Self::default();
        for workflow in workflows {
            let mut see = |agent: &'a str, aspect, name: &'a str| {
                all.see(
                    (agent.into(), aspect, name.into()),
                    (workflow.started_at, workflow.ended_at),
                );
            };
            for agent in &workflow.agents {
                see(&agent.name, Aspect::Itself, "");
                agent.version.iter().for_each(|it| see(&agent.name, Aspect::Version, it));
                agent.tools.iter().for_each(|tool| see(&agent.name, Aspect::Tool, tool));
            }
            // An edge deduced from part of a workflow may prove wrong.
            let is_sure = |origin| workflow.whole || origin == HandoffOrigin::Recorded;
            for handoff in workflow.handoffs.iter().filter(|it| is_sure(it.origin)) {
                let Some(receiver) = &handoff.receiver else { continue };
                see(&handoff.sender, Aspect::Receiver, receiver);
                see(receiver, Aspect::Itself, "");
                handoff.scope.iter().flatten().for_each(|it| see(receiver, Aspect::Scope, it));
            }
            let shadows = workflow
                .findings
                .iter()
                .filter(|it| workflow.whole && it.kind == Kind::UnknownAgent);
            shadows.filter_map(|it| it.agent.as_ref()).for_each(|it| see(it, Aspect::Itself, ""));
        }
        all
    }

    fn see(&mut self, thing: Thing<'a>, (first, last): (Timestamp, Timestamp)) {
        let seen = self.0.entry(thing).or_insert((first, last));
        *seen = (seen.0.min(first), seen.1.max(last));
    }

    /// By name.
    pub fn into_agents(self, rules: &Rules) -> Vec<SightedAgent> {
        let sorted = self.0.into_iter().sorted();
        let mut agents = Vec::<SightedAgent>::new();
        for ((agent, aspect, name), (first_seen, last_seen)) in sorted {
            if agents.last().is_none_or(|last| last.agent.name != agent) {
                let known = rules.known_agents.as_ref().map(|known| known.matches(&agent));
                let agent = Sighted { name: agent.into(), first_seen, last_seen };
                agents.push(SightedAgent { agent, known, ..Default::default() });
            }
            let it = agents.last_mut().expect("pushed above");
            it.agent.first_seen = it.agent.first_seen.min(first_seen);
            it.agent.last_seen = it.agent.last_seen.max(last_seen);
            let list = match aspect {
                Aspect::Itself => continue,
                Aspect::Version => &mut it.versions,
                Aspect::Tool => &mut it.tools,
                Aspect::Scope => &mut it.scopes,
                Aspect::Receiver => &mut it.hands_to,
            };
            list.push(Sighted { name: name.into(), first_seen, last_seen });
        }
        agents
    }
}

impl Catalog {
    /// Adds what was seen in sealed workflows.
    pub async fn add_sightings(&self, project: &Project, to: &mut Sightings<'_>) -> Result<()> {
        let select = "SELECT * FROM sightings WHERE project = $1 ORDER BY last_seen DESC LIMIT $2";
        let query = query(select).bind(project.as_str()).bind(MOST_SIGHTINGS);
        for row in query.fetch_all(&self.readers).await? {
            let [agent, name] =
                [row.text("agent")?, row.text("name")?].map(|it| it.to_owned().into());
            to.see(
                (agent, row.parsed("aspect")?, name),
                (row.time("first_seen")?, row.time("last_seen")?),
            );
        }
        Ok(())
    }
}

impl Transaction {
    pub async fn put_sightings(
        &mut self,
        project: &Project,
        sightings: &Sightings<'_>,
    ) -> Result<()> {
        let statement = (
            "INSERT INTO sightings",
            "ON CONFLICT (project, digest) DO UPDATE SET \
             first_seen = min(sightings.first_seen, excluded.first_seen), \
             last_seen = max(sightings.last_seen, excluded.last_seen)",
        );
        let rows = sightings.0.iter().collect_vec();
        self.insert(statement, &rows, |mut row, ((agent, aspect, name), (first, last))| {
            let digest = Key::named(&format!("{} {agent} {aspect} {name}", agent.len()));
            row.push_bind(project.as_str())
                .push_bind(*digest.as_bytes())
                .push_bind(&**agent)
                .push_bind(aspect.to_string())
                .push_bind(&**name)
                .push_bind(nanos(*first))
                .push_bind(nanos(*last));
        })
        .await
    }
}
