//! `agents`: the inventory of agents, with their versions, edges, tools and scopes.

use anyhow::Result;
use tracebaton_server::api::AgentList;
use tracebaton_store::{Sighted, SightedAgent};

use super::Exit;
use crate::client::Remote;
use crate::terminal::{self, AGENT, DIM, Line, Page, WARNING, format};

#[derive(clap::Args)]
pub struct Agents {
    /// Also show when each version, edge, tool and scope was first and last seen
    #[arg(long, conflicts_with = "json")]
    dates: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Agents {
    pub async fn run(self) -> Result<Exit> {
        let reply = self.remote.client()?.get(&["agents"], &()).await?;
        self.remote.print(&reply, |page, AgentList { agents }| {
            if agents.is_empty() {
                terminal::note("no agents have been seen");
            }
            agents.iter().for_each(|agent| self.write(page, agent));
        })
    }

    fn write(&self, page: &mut Page, it: &SightedAgent) {
        let unknown = if it.known == Some(false) { "not in known_agents" } else { "" };
        page.gap();
        page.line(
            Line::of(AGENT, &it.agent.name)
                .beside(seen(&it.agent))
                .beside(Line::of(WARNING, unknown)),
        );
        let lists = [
            ("versions", &it.versions),
            ("hands to", &it.hands_to),
            ("tools", &it.tools),
            ("scopes", &it.scopes),
        ];
        let mut rows = Vec::new();
        for (title, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            let name = |it: &Sighted| Line::plain(&it.name);
            if self.dates {
                rows.extend(list.iter().map(|it| vec![Line::of(DIM, title), name(it), seen(it)]));
            } else {
                rows.push(vec![Line::of(DIM, title), Line::dotted(list.iter().map(name))]);
            }
        }
        page.table(2, &[], rows);
    }
}

fn seen(it: &Sighted) -> Line {
    Line::of(DIM, format_args!("{} to {}", format::time(it.first_seen), format::time(it.last_seen)))
}
