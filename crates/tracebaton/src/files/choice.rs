//! One workflow out of those in a set of files.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use tracebaton_analysis::join::{self, Key};
use tracebaton_analysis::{Reconstruction, reconstruct};
use tracebaton_model::Record;

use super::map_workflows;

pub struct Workflows(Vec<Vec<Record>>);

impl Workflows {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let (mut workflows, tally) = map_workflows(paths, |records| Some(records.to_vec()))?;
        tally.report()?;
        workflows.sort_by_cached_key(|records| {
            records.iter().map(|it| (it.time(), join::home(it))).max()
        });
        Ok(Self(workflows))
    }

    /// Oldest first.
    pub fn rebuilt(&self) -> Vec<Reconstruction<'_>> {
        self.0.iter().filter_map(|records| reconstruct(records)).collect()
    }

    /// The one with this id, trace id, `workflow.id` or name.
    pub fn named<'w, 'r>(
        all: &'w [Reconstruction<'r>],
        name: &str,
    ) -> Result<&'w Reconstruction<'r>> {
        let keys: Vec<Key> = name.parse().into_iter().chain([Key::named(name)]).collect();
        let has_key = |workflow: &&Reconstruction| {
            let mut found = false;
            workflow
                .steps
                .iter()
                .for_each(|step| join::keys(step.record, |key| found |= keys.contains(&key)));
            found
        };
        let found = all.iter().find(has_key).or_else(|| all.iter().rfind(|it| it.name == name));
        found.with_context(|| {
            format!(
                "no workflow in the files has that id, trace id or workflow.id\n{}",
                listed(all)
            )
        })
    }

    /// The one that is named, that has the step, or that is the only one with an agent.
    pub fn choose<'w, 'r>(
        all: &'w [Reconstruction<'r>],
        name: Option<&str>,
        step: Option<&str>,
    ) -> Result<&'w Reconstruction<'r>> {
        if let Some(name) = name {
            return Self::named(all, name);
        }
        let fits = |it: &&Reconstruction| {
            step.map_or(!it.runs.is_empty(), |step| it.find_step(step).is_some())
        };
        match (all, &all.iter().filter(fits).collect::<Vec<_>>()[..]) {
            ([only], _) | (_, &[only]) => Ok(only),
            ([], _) => bail!("the files hold no workflow"),
            (_, []) if step.is_some() => bail!("no workflow in the files has a step with that id"),
            _ => bail!("the files hold {} workflows; name one\n{}", all.len(), listed(all)),
        }
    }
}

fn listed(all: &[Reconstruction]) -> String {
    let lines: Vec<_> =
        all.iter().rev().take(10).map(|it| format!("{}  {}", it.id, it.name)).collect();
    lines.join("\n")
}
