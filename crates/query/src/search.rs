//! Finds records by their words and attributes.
//!
//! The store's word filters rule out nearly every workflow; what is left is read and tested here,
//! so a search sees exactly what masking, retention and erasure have left.

use std::ops::{ControlFlow, Range, RangeInclusive};
use std::time::{Duration, Instant};

use aho_corasick::AhoCorasick;
use foldhash::HashSet;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use tracebaton_analysis::WorkflowId;
use tracebaton_analysis::join::{self, Key};
use tracebaton_model::{Record, Signal, SpanId, Timestamp, TraceId, Value, is_content};
use tracebaton_store::{Content, Page, Phrase, Scan, Summary, WorkflowFilter};
use utoipa::ToSchema;

use crate::{Error, Result, View};

const MAX_TERMS: usize = 32;
/// Characters on each side of a match.
const SNIPPET_CONTEXT: usize = 70;
/// With more matches than this, a list is usually quicker to walk than to look up.
const FEW_WORKFLOWS: usize = 100;
/// A walk that has not filled its page by then is among workflows that do not match.
const FIRST_WALK: Duration = Duration::from_millis(50);
const MOST_LOOKED_UP: usize = 5000;
/// A list that has walked for this long answers with what it has, and a cursor.
const LAST_WALK: Duration = Duration::from_secs(2);

/// Conditions that one record must meet together.
pub struct Search {
    terms: Vec<Term>,
    attributes: Vec<(String, String)>,
    pub signal: Option<Signal>,
    pub times: RangeInclusive<Timestamp>,
}

struct Term {
    phrase: Phrase,
    /// Finds its longest ASCII word far faster than text can be split into words.
    hint: Option<AhoCorasick>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Hit {
    /// Null for a log record that joins no workflow.
    pub workflow_id: Option<WorkflowId>,
    pub workflow_name: Option<String>,
    pub trace_id: Option<TraceId>,
    pub span_id: Option<SpanId>,
    pub time: Timestamp,
    pub service: String,
    /// The span's name, or the log record's event name or `log`.
    pub name: String,
    /// The attribute that matched, or `name`, `body` or `status`.
    pub field: String,
    pub snippet: Snippet,
}

/// A match and the text around it.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Snippet {
    pub before: String,
    pub text: String,
    pub after: String,
}

impl Search {
    /// `text` is words and "quoted phrases"; each of `attributes` is `key=value`.
    pub fn new(text: &str, attributes: &[String]) -> Result<Self> {
        let terms = text.split(['"', '“', '”']).enumerate().flat_map(|(index, part)| {
            if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
        });
        let terms: Vec<_> =
            terms.map(Phrase::new).filter(|it| !it.is_empty()).map(Term::new).collect();
        let pair =
            |it: &String| it.split_once('=').map(|(key, value)| (key.trim().into(), value.into()));
        let attributes: Option<Vec<_>> = attributes.iter().map(pair).collect();
        let refuse = |why: &str| Err(Error::Refused(why.into()));
        let Some(attributes) = attributes else { return refuse("write an attribute as key=value") };
        match terms.len() + attributes.len() {
            0 => refuse("give a word, a number or an attribute to search for"),
            1..=MAX_TERMS => Ok(Self {
                terms,
                attributes,
                signal: None,
                times: Timestamp(0)..=Timestamp(u64::MAX),
            }),
            _ => refuse("a search may have at most 32 words, phrases and attributes"),
        }
    }

    fn scan(&self, view: &View) -> Scan {
        let words = self.terms.iter().map(|term| term.phrase.clone());
        let values = self.attributes.iter().map(|(_, value)| Phrase::new(value));
        let in_content = |(key, value): &(String, String)| is_content(key, &value.as_str().into());
        let needs_content = !self.terms.is_empty() || self.attributes.iter().any(in_content);
        let content = if needs_content { view.content } else { Content::Hidden };
        Scan { phrases: words.chain(values).collect(), content, times: self.times.clone() }
    }

    /// The field and snippet of the first condition, if the record meets them all.
    fn test(&self, record: &Record) -> Option<(String, Snippet)> {
        if !self.times.contains(&record.time())
            || self.signal.is_some_and(|it| it != record.signal())
        {
            return None;
        }
        let by_words = self.terms.iter().map(|term| term.find(record));
        let by_attributes = self.attributes.iter().map(|(key, wanted)| {
            let found = fields(record).any(|(name, value)| name == key && value.matches(wanted));
            found.then(|| (key.clone(), Snippet { text: wanted.clone(), ..Snippet::default() }))
        });
        let mut outcomes = by_words.chain(by_attributes);
        outcomes.next()?.filter(|_| outcomes.all(|outcome| outcome.is_some()))
    }

    /// Matching records, roughly newest first. Words are repeated from prompt to prompt, so unless
    /// `every` is set, a trace gives only its first.
    pub async fn hits(&self, view: &View, limit: usize, every: bool) -> Result<Vec<Hit>> {
        let found = self.find(view, limit, every).await?;
        let homes: Vec<_> = found.iter().filter_map(|(record, ..)| join::home(record)).collect();
        let workflows = view.store.names(&view.project, &homes).await?;
        let mut hits = Vec::new();
        for (record, field, snippet) in found {
            let workflow = join::home(&record).and_then(|key| workflows.get(&key));
            let name = match &record {
                Record::Span(span) => &span.name,
                Record::Log(log) => log.event().unwrap_or("log"),
            };
            let (workflow_id, workflow_name) = workflow.cloned().unzip();
            hits.push(Hit {
                workflow_id,
                workflow_name,
                trace_id: record.trace_id(),
                span_id: record.span_id(),
                time: record.time(),
                service: record.emitter().service().into(),
                name: name.into(),
                field,
                snippet,
            });
        }
        hits.sort_by_key(|hit| std::cmp::Reverse(hit.time));
        Ok(hits)
    }

    async fn find(
        &self,
        view: &View,
        limit: usize,
        every: bool,
    ) -> Result<Vec<(Record, String, Snippet)>> {
        let (mut found, mut homes) = (Vec::<(Record, _, _)>::new(), HashSet::default());
        let visit = |records: &[Record]| {
            let mut records: Vec<_> = records.iter().collect();
            records.sort_by_key(|record| record.time());
            for record in records {
                let home = join::home(record).filter(|_| !every);
                if home.is_some_and(|home| homes.contains(&home)) {
                    continue;
                }
                let Some((field, snippet)) = self.test(record) else { continue };
                homes.extend(home);
                if home.is_some() || found.iter().all(|(earlier, ..)| earlier != record) {
                    found.push((record.clone(), field, snippet));
                }
                if found.len() >= limit {
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        };
        view.store.scan(&view.project, &self.scan(view), visit).await?;
        Ok(found)
    }

    /// The page of workflows that pass the filter and have a matching record.
    pub async fn workflows(&self, view: &View, filter: WorkflowFilter) -> Result<Page<Summary>> {
        let mut known = self.homes(view, FEW_WORKFLOWS).await?;
        if known.len() >= FEW_WORKFLOWS {
            if let (page, true) = self.walk(view, filter.clone(), &known, FIRST_WALK).await? {
                return Ok(page);
            }
            known = self.homes(view, MOST_LOOKED_UP).await?;
            if known.len() >= MOST_LOOKED_UP {
                return Ok(self.walk(view, filter, &known, LAST_WALK).await?.0);
            }
        }
        let among = Some(known.into_iter().collect());
        Ok(view.store.workflows(&view.project, &WorkflowFilter { among, ..filter }).await?)
    }

    /// A key of each workflow that has a matching record, until there are `enough`.
    async fn homes(&self, view: &View, enough: usize) -> Result<HashSet<Key>> {
        let mut homes = HashSet::default();
        let visit = |records: &[Record]| {
            homes.extend(records.iter().find(|it| self.test(it).is_some()).and_then(join::home));
            if homes.len() < enough { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        view.store.scan(&view.project, &self.scan(view), visit).await?;
        Ok(homes)
    }

    /// Tests each workflow of the list in turn. True if the page was whole within `patience`.
    async fn walk(
        &self,
        view: &View,
        mut filter: WorkflowFilter,
        known: &HashSet<Key>,
        patience: Duration,
    ) -> Result<(Page<Summary>, bool)> {
        let View { store, project, .. } = view;
        let (started, content, mut items) = (Instant::now(), self.scan(view).content, Vec::new());
        loop {
            let page = store.workflows(project, &filter).await?;
            // A page with more after it is full, and so gives the size that was asked for.
            let mut missing = page.items.len();
            let unknown = page.items.iter().map(|it| it.id).filter(|id| !known.contains(id));
            let unknown: Vec<_> = unknown.collect();
            let mut records = store.records_of_each(project, &unknown, content);
            for summary in page.items {
                let has_match = |all: Vec<Record>| all.iter().any(|it| self.test(it).is_some());
                if known.contains(&summary.id) || records.try_next().await?.is_some_and(has_match) {
                    items.push(summary);
                    missing -= 1;
                }
            }
            let is_whole = page.next.is_none() || missing == 0;
            if is_whole || started.elapsed() > patience {
                return Ok((Page { items, next: page.next }, is_whole));
            }
            (filter.cursor, filter.limit) = (page.next, Some(missing));
        }
    }
}

impl Term {
    fn new(phrase: Phrase) -> Self {
        let longest = phrase.words().filter(|word| word.is_ascii()).max_by_key(|word| word.len());
        let hint = longest
            .and_then(|it| AhoCorasick::builder().ascii_case_insensitive(true).build([it]).ok());
        Self { phrase, hint }
    }

    fn find(&self, record: &Record) -> Option<(String, Snippet)> {
        let snippet = |text: &str| {
            self.hint.as_ref().is_none_or(|hint| hint.is_match(text)).then_some(())?;
            self.phrase.find(text).map(|place| Snippet::around(text, place))
        };
        let in_value = |(field, value): (&str, &Value)| {
            let mut found = None;
            value.for_each_text(&mut |text| found = found.take().or_else(|| snippet(text)));
            Some((field.to_owned(), found?))
        };
        let (name, events) = match record {
            Record::Span(span) => (&span.name, &span.events[..]),
            Record::Log(log) => (&log.event_name, &[][..]),
        };
        let mut names = [name].into_iter().chain(events.iter().map(|event| &event.name));
        fields(record)
            .find_map(in_value)
            .or_else(|| Some(("name".into(), names.find_map(|it| snippet(it))?)))
    }
}

/// Every value of a record, with the name that it goes by.
fn fields(record: &Record) -> impl Iterator<Item = (&str, &Value)> {
    let (text, events, links) = match record {
        Record::Span(span) => (("status", &span.status.message), &span.events[..], &span.links[..]),
        Record::Log(log) => (("body", &log.body), &[][..], &[][..]),
    };
    let parts =
        events.iter().map(|event| &event.attributes).chain(links.iter().map(|it| &it.attributes));
    let all = [record.attributes()].into_iter().chain(parts).chain([&record.emitter().resource]);
    [text].into_iter().chain(all.flat_map(|it| it.iter()).map(|(key, value)| (key.as_str(), value)))
}

impl Snippet {
    fn around(text: &str, place: Range<usize>) -> Self {
        let (before, after) = (&text[..place.start], &text[place.end..]);
        let from = before.char_indices().nth_back(SNIPPET_CONTEXT).map(|(index, _)| index);
        let to = after.char_indices().nth(SNIPPET_CONTEXT).map(|(index, _)| index);
        Self {
            before: from.map_or(before.into(), |from| format!("…{}", &before[from..])),
            text: text[place].into(),
            after: to.map_or(after.into(), |to| format!("{}…", &after[..to])),
        }
    }
}
