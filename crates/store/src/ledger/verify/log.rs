//! Hashes the whole ledger again, and checks the audit log against it.

use std::collections::BTreeMap;

use tracebaton_ledger::merkle::{self, Frontier};
use tracebaton_ledger::{Checkpoint, Entry, Fault, Hash, PublicKey, Seal};

use super::{Reader, Verification};
use crate::Result;
use crate::catalog::{BATCH_SIZE, Catalog};

/// Entries read at a time.
const STRIDE: u64 = 64 * BATCH_SIZE;

/// What the ledger says should be in the store.
#[derive(Default)]
pub struct Expected {
    /// With the commitment of their last amendment.
    pub seals: BTreeMap<u64, Seal>,
    audit: BTreeMap<i64, Hash>,
}

impl Verification {
    pub(super) async fn check_log(
        &mut self,
        catalog: &Catalog,
        ledger: &mut Reader<'_>,
        key: &PublicKey,
        kept: &[Checkpoint],
    ) -> Result<Expected> {
        let (mut frontier, mut expected) = (Frontier::default(), Expected::default());
        let mut subtrees = Vec::new();
        // Reads on past the head, where there should be nothing.
        while let batches =
            catalog.ledger_batches(frontier.size()..frontier.size() + STRIDE).await?
            && batches.last().is_some_and(|batch| batch.first >= frontier.size())
        {
            let before = frontier.size();
            for line in batches.iter().filter(|it| it.first >= before).flat_map(|it| &it.lines) {
                self.expect(line, frontier.size(), &mut expected);
                frontier.push(merkle::leaf(line.as_bytes()), |range, hash| {
                    subtrees
                        .extend((range.end - range.start >= BATCH_SIZE).then_some((range, hash)));
                });
            }
            if frontier.size() == before {
                break;
            }
        }
        self.entries = frontier.size();
        let found = Checkpoint::of(&frontier);
        match Checkpoint::open(&ledger.head.checkpoint, key) {
            Ok(signed) if signed == found && frontier == ledger.head.frontier => {
                for (range, hash) in subtrees {
                    if catalog.ledger_subtree(&range).await? != hash {
                        let subject = format!("the stored hash of ledger entries {range:?}");
                        self.report(Fault::Changed, subject, "it is not their hash");
                    }
                }
                for kept in kept {
                    let proof =
                        ledger.hashes(merkle::consistency_path(kept.size, found.size)).await?;
                    self.problems.extend(found.extends(*kept, &proof).err());
                }
            }
            Ok(_) => self.report(Fault::Changed, "the ledger", "its entries are not those signed"),
            Err(problem) => self.problems.push(problem),
        }
        self.check_audit(catalog, std::mem::take(&mut expected.audit)).await?;
        Ok(expected)
    }

    fn expect(&mut self, line: &str, index: u64, expected: &mut Expected) {
        match serde_json::from_str(line) {
            Ok(Entry::Seal(seal)) => drop(expected.seals.insert(seal.seal, seal)),
            Ok(Entry::Amendment(amendment)) => {
                let Some(seal) = expected.seals.get_mut(&amendment.seal) else { return };
                let (was, now) = (seal.commitment, amendment.commitment);
                let removal = self.removals.entry(amendment.reason.into()).or_default();
                removal.records += was.records.saturating_sub(now.records);
                removal.seals_losing_content +=
                    u64::from(now.records > 0 && was.content != now.content);
                seal.commitment = now;
            }
            Ok(Entry::Audit { id, sha256 }) => drop(expected.audit.insert(id, sha256)),
            Ok(Entry::Segment { .. } | Entry::Document { .. }) => {}
            Err(cause) => self.report(Fault::Unreadable, format!("ledger entry {index}"), cause),
        }
    }

    async fn check_audit(
        &mut self,
        catalog: &Catalog,
        mut expected: BTreeMap<i64, Hash>,
    ) -> Result<()> {
        let latest = expected.last_key_value().map_or(0, |(id, _)| *id);
        let (name, mut after) = (|id| format!("audit entry {id}"), i64::MIN);
        while let rows @ [.., (last, _)] = &catalog.audit_hashes(after).await?[..] {
            for (id, hash) in rows {
                match expected.remove(id) {
                    Some(entered) if entered == *hash => self.audit_entries += 1,
                    Some(_) => self.report(Fault::Changed, name(*id), "the ledger has another"),
                    None if *id > latest => self.audit_entries_pending += 1,
                    None => self.report(Fault::Added, name(*id), "it is not in the ledger"),
                }
            }
            after = *last;
        }
        for id in expected.into_keys() {
            self.report(Fault::Removed, name(id), "it is in the ledger");
        }
        Ok(())
    }
}
