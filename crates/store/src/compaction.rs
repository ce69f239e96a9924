//! Merges small segments, so that a quiet server does not gather a file for every seal.
//!
//! Segments of about one size are merged eight at a time, so a record is rewritten only a few
//! times before it lies in a segment that is large enough to leave alone.

use std::time::{Duration, Instant};

use itertools::Itertools;

use crate::open::Open;
use crate::segment::Segment;
use crate::{Result, Store};

const FAN_IN: usize = 8;
/// How long a segment that could not be read is left out, so that the others are still merged.
const LEFT_OUT_FOR: Duration = Duration::from_secs(3600);

impl Store {
    /// Makes one merge, if one is worth it; when `thorough`, any is. False if none is left to try.
    pub(crate) async fn compact(&self, open: &mut Open, thorough: bool) -> Result<bool> {
        // A backup is running, and the lock must not be held up by it.
        let Ok(_permit) = self.rewriting.try_read() else { return Ok(false) };
        let full = self.settings.segment_weight();
        let mut small = self.catalog.segments_lighter_than(full / FAN_IN).await?;
        open.unreadable.retain(|_, since| since.elapsed() < LEFT_OUT_FOR);
        small.retain(|segment| !open.unreadable.contains_key(&segment.id));
        let tier = |it: &Segment| if thorough { 0 } else { (it.weight >> 16).max(1).ilog(FAN_IN) };
        let tiers = small.into_iter().into_group_map_by(|it| (it.project.clone(), tier(it)));
        let enough = if thorough { 2 } else { FAN_IN };
        let Some(mut alike) = tiers.into_values().find(|alike| alike.len() >= enough) else {
            return Ok(false);
        };
        let mut weight = 0;
        alike.retain(|segment| {
            weight += segment.weight;
            weight <= full
        });
        let holdings = match self.holdings(&alike).await {
            Ok(holdings) => holdings,
            Err(error) => {
                return if self.leave_out_unreadable(open, &alike).await {
                    Ok(true)
                } else {
                    Err(error)
                };
            }
        };
        let rewrite = self.prepare_rewrite(holdings, open.take_number(), |_, _| Ok(())).await?;
        self.commit_rewrite(open, rewrite, "repeated delivery").await?;
        self.retire(&alike).await?;
        Ok(true)
    }

    /// False if each of them can be read by itself.
    async fn leave_out_unreadable(&self, open: &mut Open, segments: &[Segment]) -> bool {
        let before = open.unreadable.len();
        for segment in segments {
            if let Err(error) = self.holdings(std::slice::from_ref(segment)).await {
                tracing::error!("a segment is left out of compaction: {error}");
                open.unreadable.insert(segment.id, Instant::now());
            }
        }
        open.unreadable.len() > before
    }
}
