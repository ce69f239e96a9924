//! The `workflows`, `handoffs` and `findings` tables: what each revision was read to mean.
//!
//! Their columns are the API's fields, taken from its schema, so the two cannot drift apart.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tracebaton_analysis::{Finding, Handoff, Moment, Workflow, WorkflowId};
use tracebaton_model::Timestamp;
use utoipa::ToSchema;

use super::rows::Failure;
use super::table::PAGE_ROWS;
use super::{Part, SegmentId, Segments};
use crate::{Error, Project, Result, boxed};

/// One revision of a workflow.
#[derive(Clone)]
pub struct Reading {
    pub workflow: Workflow,
    pub version: Version,
    /// Dates the findings that wait for quiet.
    pub moment: Moment,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Version {
    pub revision: u32,
    /// The catalog's number for the rules that it was checked under.
    pub rules_version: i64,
    pub analysis_version: u32,
}

/// Where a reading lies.
#[derive(Debug, Clone)]
pub struct ReadingRows {
    pub segment: SegmentId,
    pub workflow: u64,
    pub handoffs: Range<u64>,
}

impl ReadingRows {
    pub fn workflow_rows(&self) -> Range<u64> {
        self.workflow..self.workflow + 1
    }

    pub fn weight(&self) -> usize {
        reading_weight(self.handoffs.clone().count())
    }
}

/// About the memory that a workflow with so many handoffs holds besides its records. Of one that is
/// a single span, this is nearly all.
pub const fn reading_weight(handoffs: usize) -> usize {
    (3 << 10) + handoffs * size_of::<Handoff>()
}

#[derive(Serialize, ToSchema)]
struct WorkflowRow {
    #[serde(flatten)]
    workflow: Workflow,
    #[serde(flatten)]
    version: Version,
}

#[derive(Serialize, ToSchema)]
struct HandoffRow {
    workflow_id: WorkflowId,
    revision: u32,
    #[serde(flatten)]
    handoff: Handoff,
}

#[derive(Serialize, ToSchema)]
pub(super) struct FindingRow {
    revision: u32,
    /// Null, or the deadline from which it holds.
    due_at: Option<Timestamp>,
    #[serde(flatten)]
    finding: Finding,
}

pub static WORKFLOWS: LazyLock<SchemaRef> =
    LazyLock::new(|| schema::<WorkflowRow>(&["handoffs", "findings"]));
pub static HANDOFFS: LazyLock<SchemaRef> = LazyLock::new(|| schema::<HandoffRow>(&[]));
pub(super) static FINDINGS: LazyLock<SchemaRef> = LazyLock::new(|| schema::<FindingRow>(&QUOTED));

/// The fields of a finding that hold content.
pub const QUOTED: [&str; 3] = ["value", "was", "became"];

type Batches = Vec<Result<RecordBatch, ArrowError>>;

/// The three tables, with the readings in the order given.
pub fn write(readings: Vec<Reading>) -> [(Part, Batches); 3] {
    let (mut workflows, mut handoffs, mut findings) = (Vec::new(), Vec::new(), Vec::new());
    for Reading { mut workflow, version, moment } in readings {
        let (workflow_id, revision) = (workflow.id, version.revision);
        let row = |handoff| HandoffRow { workflow_id, revision, handoff };
        handoffs.extend(workflow.handoffs.drain(..).map(row));
        findings.extend(finding_rows(std::mem::take(&mut workflow.findings), revision, moment));
        workflows.push(WorkflowRow { workflow, version });
    }
    [
        (Part::Workflows, batches(&WORKFLOWS, &workflows)),
        (Part::Handoffs, batches(&HANDOFFS, &handoffs)),
        (Part::Findings, batches(&FINDINGS, &findings)),
    ]
}

pub(super) fn finding_rows(
    findings: Vec<Finding>,
    revision: u32,
    moment: Moment,
) -> impl Iterator<Item = FindingRow> {
    findings.into_iter().map(move |finding| FindingRow {
        revision,
        due_at: Some(moment.time_of(finding.due)).filter(|time| time.is_set()),
        finding: finding.without_content(),
    })
}

pub fn batches<T: Serialize>(schema: &SchemaRef, rows: &[T]) -> Batches {
    let batch = |rows: &[T]| {
        let mut decoder = arrow_json::ReaderBuilder::new(schema.clone()).build_decoder()?;
        decoder.serialize(rows)?;
        Ok(decoder.flush()?.expect("there are rows"))
    };
    rows.chunks(PAGE_ROWS).map(batch).collect()
}

impl Segments {
    /// Stored readings of one segment, in the order of their rows. The catalog has their findings.
    #[boxed]
    pub async fn readings(
        &self,
        project: &Project,
        rows: &[&ReadingRows],
    ) -> Result<Vec<Workflow>> {
        let Some(segment) = rows.first().map(|rows| rows.segment) else { return Ok(Vec::new()) };
        let workflows: Vec<_> = rows.iter().map(|it| it.workflow_rows()).collect();
        let handoffs: Vec<_> = rows.iter().map(|it| it.handoffs.clone()).collect();
        let (workflows, handoffs) = futures::try_join!(
            self.read_rows(project, segment, Part::Workflows, workflows.into_iter()),
            self.read_rows(project, segment, Part::Handoffs, handoffs.into_iter()),
        )?;
        let assemble = || -> Result<Vec<Workflow>, Failure> {
            let mut handoffs = parse::<Handoff>(&handoffs)?.into_iter();
            let workflows =
                parse::<Value>(&workflows)?.into_iter().zip(rows).map(|(mut row, at)| {
                    (row["handoffs"], row["findings"]) = (json!([]), json!([]));
                    let handoffs = handoffs.by_ref().take(at.handoffs.clone().count()).collect();
                    Ok(Workflow { handoffs, ..serde_json::from_value(row)? })
                });
            workflows.collect()
        };
        assemble().map_err(Error::damaged(Part::Workflows.path(project, segment)))
    }
}

fn parse<T: serde::de::DeserializeOwned>(batches: &[RecordBatch]) -> Result<Vec<T>, Failure> {
    let mut writer = arrow_json::LineDelimitedWriter::new(Vec::new());
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    let lines = writer.into_inner();
    Ok(serde_json::Deserializer::from_slice(&lines).into_iter().collect::<Result<_, _>>()?)
}

/// The Arrow schema of a type, from its JSON Schema.
pub fn schema<T: ToSchema>(without: &[&str]) -> SchemaRef {
    let mut named = Vec::new();
    T::schemas(&mut named);
    let named = named.into_iter().map(|(name, schema)| (name, json!(schema))).collect();
    let fields = fields(&json!(T::schema()), &named);
    let kept = fields.into_iter().filter(|field| !without.contains(&field.name().as_str()));
    Arc::new(Schema::new(kept.collect::<Fields>()))
}

fn fields(schema: &Value, named: &HashMap<String, Value>) -> Vec<Field> {
    let schema = resolve(schema, named);
    let flattened = schema["allOf"].as_array().into_iter().flatten();
    let own = schema["properties"].as_object().into_iter().flatten();
    let own = own.map(|(name, schema)| Field::new(name, data_type(schema, named), true));
    own.chain(flattened.flat_map(|part| fields(part, named))).collect()
}

fn data_type(schema: &Value, named: &HashMap<String, Value>) -> DataType {
    let schema = resolve(schema, named);
    // A nullable type is written as a list, with "null" last.
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("string") if schema["format"] == "date-time" => {
            DataType::Timestamp(TimeUnit::Nanosecond, Some("+00:00".into()))
        }
        Some("string") => DataType::Utf8,
        Some("integer") if schema["minimum"] == 0 => DataType::UInt64,
        Some("integer") => DataType::Int64,
        Some("number") => DataType::Float64,
        Some("boolean") => DataType::Boolean,
        Some("array") => DataType::new_list(data_type(&schema["items"], named), true),
        _ => DataType::Struct(fields(schema, named).into()),
    }
}

/// Follows references, and passes over the null half of an optional value.
fn resolve<'a>(schema: &'a Value, named: &'a HashMap<String, Value>) -> &'a Value {
    let referred = schema["$ref"].as_str().and_then(|path| named.get(path.rsplit('/').next()?));
    let present = || schema["oneOf"].as_array()?.iter().find(|choice| choice["type"] != "null");
    referred.or_else(present).map_or(schema, |schema| resolve(schema, named))
}
