//! The hashes of a segment's files. Seals cover the records; these cover what is derived from them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracebaton_ledger::{Fault, Hash, Problem, random};
use tracebaton_model::const_hex;

use super::reader::Reader;
use crate::segment::{Draft, Part, Segment, Segments};
use crate::{Result, Store};

#[derive(Serialize, Deserialize)]
pub struct Files {
    /// Goes with the segment, after which the ledger's hash says nothing about what it held.
    salt: String,
    hashes: BTreeMap<String, Hash>,
}

impl Files {
    pub fn listing(draft: &Draft) -> String {
        let files = Self { salt: const_hex::encode(random::<16>()), hashes: draft.hashes.clone() };
        serde_json::json!(files).to_string()
    }

    /// Names those of `parts` that are not as they were written.
    pub async fn check(
        ledger: &mut Reader<'_>,
        objects: &Segments,
        segment: &Segment,
        parts: &[Part],
    ) -> Result<Vec<Problem>> {
        let listing = ledger.listing(segment.id).await?;
        let Some(files) = listing.and_then(|it| serde_json::from_str::<Self>(&it).ok()) else {
            let detail = "the ledger does not list its files, or it was made from altered ones";
            return Ok(vec![Problem::new(
                Fault::Unproven,
                format!("segment {}", segment.id),
                detail,
            )]);
        };
        let mut problems = Vec::new();
        for path in parts.iter().map(|part| part.path(&segment.project, segment.id)) {
            let (fault, detail) =
                match (files.hashes.get(path.as_ref()), objects.hash(&path).await?) {
                    (written, found) if written == found.as_ref() => continue,
                    (None, _) => (Fault::Added, "the ledger does not list it"),
                    (_, None) => (Fault::Removed, "the ledger lists it"),
                    _ => (Fault::Changed, "it is not the file that was written"),
                };
            problems.push(Problem::new(fault, format!("segments/{path}"), detail));
        }
        Ok(problems)
    }
}

impl Store {
    /// Whether the tables that a rewrite copies, and that no seal covers, are as they were written.
    pub(crate) async fn readings_are_sound(&self, segments: &[Segment]) -> Result<bool> {
        let (mut ledger, copied) =
            (Reader::new(&self.catalog).await?, [Part::Workflows, Part::Handoffs]);
        for segment in segments {
            if let Some(problem) =
                Files::check(&mut ledger, &self.segments, segment, &copied).await?.pop()
            {
                tracing::warn!("a segment is being rewritten without proof: {problem}");
                return Ok(false);
            }
        }
        Ok(true)
    }
}
