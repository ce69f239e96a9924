//! Looks for a word in extents as they are stored. A filter's block covers many extents, and
//! turning them all into records would be most of what a search for something rare costs.

use foldhash::HashMap;
use regex::bytes::Regex;
use tracebaton_model::Signal;

use super::filter::Candidates;
use super::{Extent, Part, Phrase, Segment, Segments, pack, rows};
use crate::{Error, Result};

/// An escape, a value in base64 or the Kelvin sign may stand for letters of any word.
const DISGUISES: &str = r#"\\u00[3-7]|\\u212|"bytes":|\x{212a}"#;

/// The patterns that one scan has needed, by the hash of their word.
#[derive(Default)]
pub struct Patterns(HashMap<u64, Option<Regex>>);

pub struct Sieve<'a> {
    pattern: &'a Regex,
    in_labels: bool,
    in_content: bool,
}

impl Patterns {
    /// `None` unless the candidates' rarest word is one that is always stored as its letters.
    pub fn sieve(&mut self, phrases: &[Phrase], candidates: &Candidates) -> Option<Sieve<'_>> {
        let Candidates { rarest, in_labels, in_content, .. } = *candidates;
        let pattern = self.0.entry(rarest).or_insert_with(|| {
            let is_typed = |word: &str| word.parse::<f64>().is_ok() || word.parse::<bool>().is_ok();
            let word = phrases.iter().find_map(|phrase| phrase.word(rarest));
            let word = word.filter(|word| word.is_ascii() && !is_typed(word))?;
            Regex::new(&format!("(?i-u:{word})|{DISGUISES}")).ok()
        });
        Some(Sieve { pattern: pattern.as_ref()?, in_labels, in_content })
    }
}

impl Segments {
    /// Those of some extents of one segment that may hold the sieve's word.
    pub async fn sift(
        &self,
        segment: &Segment,
        extents: &[Extent],
        sieve: &Sieve<'_>,
    ) -> Result<Vec<Extent>> {
        let (project, mut passed) = (&segment.project, vec![false; extents.len()]);
        for signal in [Signal::Traces, Signal::Logs].into_iter().filter(|_| sieve.in_labels) {
            let ranges: Vec<_> = extents.iter().map(|extent| extent.rows(signal)).collect();
            if ranges.iter().all(|rows| rows.is_empty()) {
                continue;
            }
            let (part, columns) = (Part::of(signal), Some(&rows::LABELS[..]));
            let batches = self.read_columns(project, segment.id, part, columns, |_| ranges).await?;
            let mut matches = batches.iter().flat_map(|it| rows::matching(it, sieve.pattern));
            for (extent, passed) in extents.iter().zip(&mut passed) {
                let own = matches.by_ref().take(extent.rows(signal).count());
                *passed |= own.filter(|matches| *matches).count() > 0;
            }
        }
        let frames = self.frames(project, if sieve.in_content { extents } else { &[] }).await?;
        for (frame, passed) in frames.iter().zip(&mut passed).filter(|(it, _)| !it.is_empty()) {
            let damaged = Error::damaged(Part::Content.path(project, segment.id));
            *passed |= sieve.pattern.is_match(&pack::unpack(frame).map_err(damaged)?);
        }
        Ok(extents
            .iter()
            .zip(passed)
            .filter(|(_, passed)| *passed)
            .map(|it| it.0.clone())
            .collect())
    }
}
