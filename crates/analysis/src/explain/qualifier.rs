//! Finds the amounts that lost or changed a qualifier between agents.
//!
//! Two texts that have one number need not mean one thing by it. So a conflict counts only when no
//! source supports the new reading, no conversion explains it, and enough speaks for its being the
//! same value: a rare number, the same subject, or a bare restatement in between.

use foldhash::{HashMap, HashSet};

use super::change::{Change, Meaning, Misuse};
use super::flow::{Crossing, Party, Tick, Voice};
use super::mentions::{Mention, Reader};
use super::reading::{Dimension, Likeness, Qualifiers};

/// A number with more meanings than this in one workflow says nothing by recurring.
const MOST_MEANINGS: usize = 32;

/// How many of a number's latest mentions are searched for the way that it came.
const LONGEST_LOOK: usize = 128;

/// What a bare restatement on the way weighs, beside a number's rarity of 0 to 2.
const RESTATED_BARE: i32 = 3;

pub fn changes(reader: &Reader) -> Vec<Change> {
    let mut told = HashMap::default();
    let mut found = Vec::new();
    for mentions in reader.restated() {
        Trail { reader, mentions: &mentions, origins: Vec::new() }.follow(&mut told, &mut found);
    }
    found
}

/// The mentions of one number.
struct Trail<'t> {
    reader: &'t Reader<'t>,
    mentions: &'t [Mention],
    /// The first mention of each meaning so far.
    origins: Vec<&'t Mention>,
}

/// A qualifier that an earlier mention had.
#[derive(Clone, Copy)]
struct Original<'t> {
    mention: &'t Mention,
    dimension: &'t Dimension,
    was: Qualifiers,
}

impl<'t> Trail<'t> {
    fn follow(&mut self, told: &mut HashMap<Party, Qualifiers>, found: &mut Vec<Change>) {
        let (reader, mut settled, mut drops) = (self.reader, HashSet::default(), Vec::new());
        for (at, mention) in self.mentions.iter().enumerate() {
            let earlier = &self.mentions[at.saturating_sub(LONGEST_LOOK)..at];
            let voice = reader.text(mention).voice;
            if voice.is_statement() && !mention.hedged {
                for original in self.originals(mention) {
                    let key = (original.mention.scaled.exponent, original.was);
                    if settled.contains(&key) {
                        continue;
                    }
                    if let Some(change) = self.misuse(original, earlier, at) {
                        settled.insert(key);
                        found.push(change);
                        break;
                    }
                    if drops.iter().all(|(known, _)| *known != key) {
                        drops.extend(self.drop(original, at, told).map(|it| (key, it)));
                    }
                }
            }
            let says_something = !(mention.stated | mention.implied | mention.near).is_empty()
                || !voice.is_statement();
            let repeats = |it: &&Mention| {
                (it.scaled, it.stated, it.implied)
                    == (mention.scaled, mention.stated, mention.implied)
                    && (voice.is_statement()
                        || (!reader.text(it).voice.is_statement()
                            && it.near == mention.near
                            && it.subject == mention.subject))
            };
            if says_something && voice != Voice::Reasoning && !self.origins.iter().any(repeats) {
                self.origins.push(mention);
            }
            if self.origins.len() > MOST_MEANINGS {
                break;
            }
        }
        found.extend(drops.into_iter().filter(|(key, _)| !settled.contains(key)).map(|(_, it)| it));
    }

    /// The qualifiers that the mention should have kept.
    fn originals(&self, mention: &'t Mention) -> Vec<Original<'t>> {
        let (words, party) = (self.reader.words, self.reader.text(mention).party);
        // An agent may change its own mind, and its question settles nothing.
        let is_open = |it: &Mention| {
            let text = self.reader.text(it);
            text.voice.is_statement()
                && (self.reader.flow.is_same_agent(text.party, party) || it.hedged)
        };
        let origins = self.origins.iter().filter(|it| it.text != mention.text && !is_open(it));
        let originals = origins.flat_map(|&origin| {
            let had = origin.stated | origin.implied;
            words.dimensions_of(had).map(move |dimension| Original {
                mention: origin,
                dimension,
                was: had & dimension.all,
            })
        });
        let is_restated = |it: &Original| {
            self.is_same_number(*it, mention)
                && !self.is_rescaled(*it, mention)
                && !(mention.stated | mention.implied).meets(it.was)
        };
        originals.filter(is_restated).collect()
    }

    fn is_same_number(&self, original: Original, other: &Mention) -> bool {
        let (origin, scale) = (original.mention, self.reader.words.scale);
        let is_scaled = |it: &Mention| (it.stated | it.implied).meets(scale);
        origin.scaled.may_equal(other.scaled)
            || (origin.number.may_equal(other.number)
                && (original.was.meets(scale) || !is_scaled(origin) || !is_scaled(other)))
    }

    /// Whether it keeps a scale by spelling it another way, as 4,200,000 does for 4.2 million.
    fn is_rescaled(&self, original: Original, other: &Mention) -> bool {
        let (origin, scale) = (original.mention, self.reader.words.scale);
        original.was.meets(scale)
            && (origin.stated | other.stated).meets(scale - self.reader.words.unscaled)
            && origin.scaled.may_equal(other.scaled)
    }

    /// Whether the two measure different things, as 25 kg and $25 do.
    fn measure_apart(&self, one: &Mention, other: &Mention) -> bool {
        let words = self.reader.words;
        let (ours, theirs) = (one.stated & words.measures(), other.stated & words.measures());
        !ours.is_empty() && !theirs.is_empty() && !words.widened(ours).meets(theirs)
    }

    fn keeps(&self, original: Original, mention: &Mention) -> bool {
        let unsaid =
            if mention.stated.meets(original.dimension.all) { mention.also } else { mention.near };
        self.is_same_number(original, mention)
            && (self.is_rescaled(original, mention)
                || (mention.stated | mention.implied | unsaid).meets(original.was))
    }

    /// Whether it is the original value, with nothing said of the dimension.
    fn is_bare(&self, original: Original, mention: &Mention) -> bool {
        let origin = original.mention;
        let is_linked = match origin.subject.likeness(&mention.subject) {
            Likeness::Different => false,
            Likeness::Unknown => origin.scaled.rarity().max(origin.number.rarity()) > 0,
            _ => true,
        };
        is_linked
            && mention.text > origin.text
            && self.is_same_number(original, mention)
            && !self.keeps(original, mention)
            && !mention.stated.meets(original.dimension.all)
            && !self.measure_apart(origin, mention)
    }

    fn knew(&self, original: Original, party: Party, earlier: &[Mention], by: Tick) -> bool {
        let mut all = earlier.iter().chain([original.mention]);
        all.any(|it| self.keeps(original, it) && self.reader.flow.had_seen(party, it.text, by))
    }

    fn misuse(&self, original: Original<'t>, earlier: &'t [Mention], at: usize) -> Option<Change> {
        let (reader, words, flow) = (self.reader, self.reader.words, self.reader.flow);
        let (origin, mention) = (original.mention, &self.mentions[at]);
        let text = reader.text(mention);
        let mut became = (mention.stated | mention.implied) & original.dimension.all;
        let is_confused = became.is_empty();
        if is_confused {
            became = mention.stated & words.mistaken_for(original.was);
        }
        if became.is_empty()
            || (!is_confused && self.measure_apart(origin, mention))
            || self.is_explained(original, became, at)
        {
            return None;
        }
        let before = || {
            earlier.iter().filter(|it| it.text != mention.text && self.is_same_number(original, it))
        };
        let seen = |it: &Mention| flow.had_seen(text.party, it.text, text.at);
        if flow.has_task(text.party) && !seen(origin) && !before().any(seen) {
            return None;
        }
        // To repeat another agent is no fault: that agent's words were judged where it said them.
        let is_repeated = |it: &Mention| {
            let by = reader.text(it);
            matches!(by.voice, Voice::Words | Voice::Payload)
                && by.party != text.party
                && !it.hedged
                && it.stated.meets(became)
                && seen(it)
        };
        if before().any(is_repeated) {
            return None;
        }
        let knew = self.knew(original, text.party, earlier, text.at);
        let is_passed = |it: &&Mention| {
            let by = reader.text(it);
            self.is_bare(original, it)
                && if by.voice.is_statement() {
                    by.party != text.party && matches!(by.voice, Voice::Words | Voice::Payload)
                } else {
                    !knew && by.voice == Voice::Told && seen(it)
                }
        };
        let bare: Vec<&Mention> = before().filter(is_passed).collect();
        let likeness = match origin.subject.likeness(&mention.subject) {
            Likeness::Different => Likeness::Different,
            direct => {
                bare.iter().map(|it| it.subject.likeness(&mention.subject)).fold(direct, Ord::max)
            }
        };
        let is_rival = |it: &&&Mention| {
            let is_relayed = || {
                bare.iter().any(|bare| {
                    bare.text <= it.text && bare.subject.likeness(&it.subject) >= Likeness::Related
                })
            };
            let is_given =
                !reader.text(it).voice.is_statement() && !it.stated.meets(original.dimension.all);
            is_given
                && self.is_same_number(original, it)
                && it.subject.likeness(&origin.subject) < Likeness::Same
                && it.subject.likeness(&mention.subject)
                    > origin.subject.likeness(&mention.subject).max(Likeness::Unknown)
                && !is_relayed()
        };
        // Where an everyday number stands for several things, one more bare use of it shows nothing.
        let is_stranger = |it: &&Mention| {
            [origin, mention].into_iter().chain(bare.first().copied()).all(|known| {
                known.subject.likeness(&it.subject) < Likeness::Related && known.text != it.text
            })
        };
        let is_crowded = origin.number.rarity() == 0 && before().filter(is_stranger).count() > 2;
        if is_crowded
            || !self.is_one_value(original, mention, became, likeness, !bare.is_empty())
            || (knew && text.voice == Voice::Reasoning)
            || self.origins.iter().any(|it| is_rival(&it))
            || reader.is_converted(mention.text, mention)
        {
            return None;
        }
        let (bare, crossing) = if knew {
            let first = bare.iter().find(|it| reader.text(it).voice.is_statement());
            (first.map(|it| it.text), self.handed_on(at, became))
        } else {
            self.loss(original, earlier, text.party, text.at)
        };
        let misuse = Misuse { became: self.meaning(became), text: mention.text, knew };
        Some(Change { bare, crossing, misuse: Some(misuse), ..self.change(original) })
    }

    /// Whether a source gave the number its new meaning, or its text gives it both.
    fn is_explained(&self, original: Original, became: Qualifiers, at: usize) -> bool {
        let (origin, mention) = (original.mention, &self.mentions[at]);
        let is_origins = origin.subject.likeness(&mention.subject) == Likeness::Same;
        let supports = |it: &&Mention| {
            let unsaid = if it.stated.meets(original.dimension.all) { it.also } else { it.near };
            !self.reader.text(it).voice.is_statement()
                && (it.scaled.may_equal(mention.scaled) || it.number.may_equal(mention.number))
                && (it.stated | it.implied | unsaid).meets(became)
                && !(is_origins && it.subject.likeness(&mention.subject) == Likeness::Different)
        };
        let in_text = |it: &&Mention| it.text == mention.text;
        let (before, after) = self.mentions.split_at(at);
        let neighbours = before.iter().rev().take(LONGEST_LOOK).take_while(in_text);
        let mut neighbours = neighbours.chain(after.iter().take(LONGEST_LOOK).take_while(in_text));
        self.origins.iter().any(supports)
            || neighbours.any(|it| {
                self.keeps(original, it)
                    && (it.stated.meets(original.dimension.all) || it.at == mention.at)
            })
    }

    /// Weighs what speaks for the mention's being the original value.
    fn is_one_value(
        &self,
        original: Original,
        mention: &Mention,
        became: Qualifiers,
        likeness: Likeness,
        was_bare: bool,
    ) -> bool {
        let (words, origin) = (self.reader.words, original.mention);
        let rarity =
            if became.meets(words.scale) { mention.number } else { mention.scaled }.rarity();
        let subject = match likeness {
            Likeness::Different => -RESTATED_BARE,
            Likeness::Unknown => 0,
            Likeness::Related => 1,
            Likeness::Same => 2,
        };
        let weight = rarity + subject + RESTATED_BARE * i32::from(was_bare);
        if !became.meets(original.dimension.all) {
            was_bare && weight >= 4
        } else if became.meets(words.sign) {
            // A loss of 500 is made good by 500 more, so a rare number alone shows nothing.
            let is_temperature = (origin.stated & mention.stated).meets(words.temperature);
            (was_bare || subject > 0 || is_temperature) && weight + i32::from(is_temperature) >= 2
        } else if original.was == words.unscaled {
            // Five dollars each may well come to five million.
            was_bare && weight >= 3
        } else if became == words.total {
            // The price of one is also the total for one.
            was_bare
                && weight >= 3
                && (!original.was.meets(words.said_by("each"))
                    || self.is_for_several(origin, mention))
        } else {
            (was_bare || mention.scaled.value() != 1.0)
                && weight >= if original.dimension.common { 3 } else { 2 }
        }
    }

    fn is_for_several(&self, origin: &Mention, mention: &Mention) -> bool {
        let amounts = [origin.text, mention.text]
            .into_iter()
            .flat_map(|text| &self.reader.in_full(text).amounts);
        let counts = amounts.filter(|it| {
            (it.stated - self.reader.words.unscaled).is_empty()
                && !it.number.may_equal(origin.number)
        });
        counts.map(|it| it.number.value()).reduce(f64::min).is_some_and(|least| least >= 2.0)
    }

    /// Walks back from a party that lacked the qualifier to the last one that had it.
    fn loss(
        &self,
        original: Original,
        earlier: &[Mention],
        mut party: Party,
        mut by: Tick,
    ) -> (Option<usize>, Option<Crossing>) {
        let (reader, flow) = (self.reader, self.reader.flow);
        let is_value = |it: &&Mention| self.is_bare(original, it) || self.keeps(original, it);
        loop {
            let heard = earlier
                .iter()
                .filter(is_value)
                .filter_map(|it| Some((flow.heard_at(party, it.text)?, it)));
            let first = heard.filter(|(at, _)| *at <= by).min_by_key(|(at, _)| *at);
            let until = first.map_or(by, |(at, _)| at);
            let is_others = |it: &&Mention| {
                let text = reader.text(it);
                matches!(text.voice, Voice::Words | Voice::Payload)
                    && text.party != party
                    && text.at <= until
                    && text.at < by
            };
            // A framework may have wrapped the statement that it passed on.
            let statements = || earlier.iter().rev().filter(is_value).filter(is_others);
            let leads_here = |it: &&Mention| {
                flow.crossing_after(it.text, Some(party))
                    .is_some_and(|leg| leg.to == party && leg.at <= until)
            };
            let statement = first
                .map(|(_, it)| it)
                .filter(is_others)
                .or_else(|| statements().find(leads_here))
                .or_else(|| statements().next());
            let Some(statement) = statement else {
                // Only what the receivers were given is on record, so go by the legs.
                match flow
                    .crossings
                    .iter()
                    .rfind(|it| it.to == party && it.at <= until && it.at < by)
                {
                    Some(leg) if !self.knew(original, leg.from, earlier, leg.at) => {
                        (party, by) = (leg.from, leg.at)
                    }
                    leg => return (None, leg.copied()),
                }
                continue;
            };
            let text = reader.text(statement);
            if self.knew(original, text.party, earlier, text.at) {
                // It may have seen the original, and yet have copied another's bare restatement.
                let copied = earlier
                    .iter()
                    .filter(|it| {
                        self.is_bare(original, it)
                            && flow.heard_at(text.party, it.text).is_some_and(|at| at <= text.at)
                    })
                    .any(|it| {
                        let heard = reader.text(it);
                        heard.party != text.party && heard.voice.is_statement()
                    });
                if !(copied && self.is_bare(original, statement)) {
                    let bare = self.is_bare(original, statement).then_some(statement.text);
                    return (bare, flow.crossing_after(statement.text, Some(party)));
                }
            }
            (party, by) = (text.party, text.at);
        }
    }

    /// The leg that took a wrong reading to another agent before any tool acted on it.
    fn handed_on(&self, at: usize, became: Qualifiers) -> Option<Crossing> {
        let (flow, mention) = (self.reader.flow, &self.mentions[at]);
        let text = self.reader.text(mention);
        let reached = |leg: &&Crossing| {
            let mut later = self.mentions[at..].iter().take(LONGEST_LOOK);
            !flow.has_task(leg.to)
                || later.any(|it| {
                    (it.stated | it.implied).meets(became)
                        && flow.heard_at(leg.to, it.text).is_some()
                })
        };
        flow.leaving(text.party, text.at)
            .iter()
            .take(8)
            .find(reached)
            .filter(|_| text.voice != Voice::Arguments)
            .copied()
    }

    /// A qualifier that the mention left out and that its receiver saw nowhere.
    fn drop(
        &self,
        original: Original,
        at: usize,
        told: &mut HashMap<Party, Qualifiers>,
    ) -> Option<Change> {
        let (reader, flow) = (self.reader, self.reader.flow);
        let (origin, mention) = (original.mention, &self.mentions[at]);
        let text = reader.text(mention);
        let is_sure = origin.subject.likeness(&mention.subject) == Likeness::Same
            || origin.scaled.rarity() == 2;
        let was_said = origin.stated.meets(original.was)
            && !original
                .was
                .meets(reader.words.positive | reader.words.total | reader.words.unscaled);
        if !(is_sure
            && was_said
            && matches!(text.voice, Voice::Words | Voice::Payload)
            && self.is_bare(original, mention))
            || mention.loose.meets(original.was)
        {
            return None;
        }
        let nearby = &self.mentions
            [at.saturating_sub(LONGEST_LOOK)..self.mentions.len().min(at + LONGEST_LOOK)];
        let is_wrapping = |it: &Mention| {
            it.text == mention.text
                || (it.text > mention.text && reader.text(it).voice == Voice::Told)
        };
        let reached = |leg: &&Crossing| {
            nearby.iter().any(|it| is_wrapping(it) && flow.heard_at(leg.to, it.text).is_some())
        };
        let crossing = *flow.leaving(text.party, text.at).iter().take(8).find(reached)?;
        let is_lost = self.knew(original, text.party, nearby, text.at)
            && !self.knew(original, crossing.to, nearby, Tick::MAX)
            && !told
                .entry(crossing.to)
                .or_insert_with(|| reader.told_loosely(crossing.to))
                .meets(original.was);
        is_lost.then(|| Change {
            bare: Some(mention.text),
            crossing: Some(crossing),
            ..self.change(original)
        })
    }

    fn change(&self, original: Original) -> Change {
        Change {
            value: original.mention.written.clone(),
            dimension: original.dimension.noun(),
            was: self.meaning(original.was),
            origin: original.mention.text,
            bare: None,
            crossing: None,
            misuse: None,
        }
    }

    fn meaning(&self, qualifiers: Qualifiers) -> Meaning {
        let words = self.reader.words;
        let name = words.name(qualifiers);
        let is_unit = qualifiers.meets(words.measures())
            && !["in ", "a ", "per "].iter().any(|it| name.starts_with(it));
        Meaning { phrase: if is_unit { format!("in {name}") } else { name.clone() }, name }
    }
}
