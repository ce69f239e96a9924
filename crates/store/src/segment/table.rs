//! Parquet files, laid out so that a few neighbouring rows can be read cheaply.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use futures::TryStreamExt;
use object_store::path::Path;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection};
use parquet::arrow::{
    ArrowSchemaConverter, ArrowWriter, ParquetRecordBatchStreamBuilder, ProjectionMask,
};
use parquet::basic::{Compression, Encoding, LogicalType, Type, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::checksums::{CheckedFile, add_checksums};
use super::{Extent, Part, Segment, SegmentId, Segments};
use crate::{Error, FORMAT_VERSION, Project, Result, boxed};

pub const PAGE_ROWS: usize = 1024;
const FOOTER_MEMORY: u64 = 16 << 20;
const VERSION_KEY: &str = "tracebaton.format";

/// Columns with few distinct values. A reader of one row must read a column's whole dictionary,
/// so the others have none.
const REPETITIVE: [&str; 9] =
    ["service", "name", "kind", "status", "flags", "emitter", "details", "received_at", "seal"];

/// Makes one file from batches of one schema.
pub struct TableWriter<'a> {
    project: &'a Project,
    page_size: usize,
    file: Option<ArrowWriter<Vec<u8>>>,
}

impl<'a> TableWriter<'a> {
    pub fn of_records(project: &'a Project) -> Self {
        Self { project, page_size: 256 << 10, file: None }
    }

    /// One reading is a row or a few in each of fifty columns, so its pages are small.
    pub fn of_readings(project: &'a Project) -> Self {
        Self { project, page_size: 8 << 10, file: None }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                // A batch that was read back carries the metadata of its file.
                let schema = Arc::new(Schema::new(batch.schema().fields().clone()));
                let file = properties(self.project, self.page_size, &schema)
                    .and_then(|it| ArrowWriter::try_new(Vec::new(), schema, Some(it)));
                none.insert(file.map_err(Error::encoding)?)
            }
        };
        file.write(batch).map_err(Error::encoding)
    }

    /// `None` if there were no batches.
    pub fn finish(self) -> Result<Option<Vec<u8>>> {
        let file = self.file.map(ArrowWriter::into_inner).transpose();
        Ok(file.map_err(Error::encoding)?.map(add_checksums))
    }
}

fn properties(
    project: &Project,
    page_size: usize,
    schema: &Schema,
) -> Result<WriterProperties, ParquetError> {
    let mut properties = WriterProperties::builder()
        .set_key_value_metadata(Some(vec![
            KeyValue::new(VERSION_KEY.into(), FORMAT_VERSION.to_string()),
            KeyValue::new("tracebaton.project".into(), project.to_string()),
        ]))
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_data_page_size_limit(page_size)
        .set_write_batch_size(PAGE_ROWS / 4)
        .set_dictionary_enabled(false)
        .set_dictionary_page_size_limit(64 << 10)
        .set_statistics_enabled(EnabledStatistics::None);
    for column in ArrowSchemaConverter::new().convert(schema)?.columns() {
        let path = || column.path().clone();
        if REPETITIVE.contains(&column.path().string().as_str()) {
            properties = properties.set_column_dictionary_enabled(path(), true);
        }
        match column.physical_type() {
            // Without lengths among them, hexadecimal digits compress to their four bits.
            Type::BYTE_ARRAY if ["id", "sha256"].iter().any(|it| column.name().ends_with(it)) => {
                properties =
                    properties.set_column_encoding(path(), Encoding::DELTA_LENGTH_BYTE_ARRAY);
            }
            _ if matches!(column.logical_type_ref(), Some(LogicalType::Timestamp { .. })) => {
                properties = properties
                    .set_column_encoding(path(), Encoding::DELTA_BINARY_PACKED)
                    .set_column_statistics_enabled(path(), EnabledStatistics::Chunk);
            }
            _ => {}
        }
    }
    Ok(properties.build())
}

type Footer = (CheckedFile, ArrowReaderMetadata);

/// Those of the files that were read last.
pub type Footers = Cache<(SegmentId, Part), Footer, FooterMemory>;

#[derive(Clone)]
pub struct FooterMemory;

impl Weighter<(SegmentId, Part), Footer> for FooterMemory {
    fn weight(&self, _: &(SegmentId, Part), (_, footer): &Footer) -> u64 {
        (footer.metadata().memory_size() + footer.schema().fields().size()) as u64
    }
}

pub fn footers() -> Footers {
    Cache::with_weighter(256, FOOTER_MEMORY, FooterMemory)
}

impl Segments {
    /// Some rows of one table. The ranges ascend and do not overlap.
    pub(super) async fn read_rows(
        &self,
        project: &Project,
        segment: SegmentId,
        part: Part,
        rows: impl Iterator<Item = Range<u64>>,
    ) -> Result<Vec<RecordBatch>> {
        let rows: Vec<_> = rows.filter(|rows| !rows.is_empty()).collect();
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        self.read_columns(project, segment, part, None, |_| rows).await
    }

    /// Like `read_rows`, for some columns or all. `rows` is told how many rows there are.
    pub async fn read_columns(
        &self,
        project: &Project,
        segment: SegmentId,
        part: Part,
        columns: Option<&[&str]>,
        rows: impl FnOnce(u64) -> Vec<Range<u64>>,
    ) -> Result<Vec<RecordBatch>> {
        let path = part.path(project, segment);
        let ((file, footer), failed) = (self.footer(project, segment, part).await?, failure(&path));
        let total = footer.metadata().file_metadata().num_rows() as usize;
        let rows = rows(total as u64).into_iter().filter(|rows| !rows.is_empty());
        let rows: Vec<_> = rows.map(|rows| rows.start as usize..rows.end as usize).collect();
        if rows.last().is_some_and(|rows| rows.end > total) {
            return Err(Error::damaged(&path)("it has fewer rows than the catalog lists"));
        }
        let fields = footer.schema().fields().iter().enumerate();
        let wanted =
            fields.filter(|(_, it)| columns.is_none_or(|all| all.contains(&it.name().as_str())));
        let projection =
            ProjectionMask::roots(footer.parquet_schema(), wanted.map(|(index, _)| index));
        let stream = ParquetRecordBatchStreamBuilder::new_with_metadata(file, footer)
            .with_projection(projection)
            .with_batch_size(8 * PAGE_ROWS)
            .with_row_selection(RowSelection::from_consecutive_ranges(rows.into_iter(), total))
            .build();
        stream.map_err(&failed)?.try_collect().await.map_err(&failed)
    }

    /// All the rows of a segment's two tables of records, whatever the catalog says of them.
    pub async fn whole(&self, segment: &Segment) -> Extent {
        let rows = async |part| {
            let footer = self.footer(&segment.project, segment.id, part).await;
            0..footer.map_or(0, |(_, footer)| footer.metadata().file_metadata().num_rows() as u64)
        };
        let (spans, logs) = (rows(Part::Spans).await, rows(Part::Logs).await);
        Extent { segment: segment.id, ordinal: 0, workflow: 0, spans, logs, content: 0..0 }
    }

    #[boxed]
    async fn footer(&self, project: &Project, segment: SegmentId, part: Part) -> Result<Footer> {
        let footer = async {
            let path = part.path(project, segment);
            let file = CheckedFile::open(self.ranges.clone(), path.clone());
            let mut file = file.await.map_err(failure(&path))?;
            let footer = ArrowReaderMetadata::load_async(&mut file, ArrowReaderOptions::new());
            let footer = footer.await.map_err(failure(&path))?;
            check_version(&path, footer.metadata()).map(|()| (file, footer))
        };
        self.footers.get_or_insert_async(&(segment, part), footer).await
    }
}

fn failure(path: &Path) -> impl Fn(ParquetError) -> Error {
    move |error| match error {
        ParquetError::External(error) if error.is::<object_store::Error>() => {
            Error::Objects(*error.downcast().expect("the type was checked"))
        }
        error => Error::damaged(path)(error),
    }
}

fn check_version(path: &Path, footer: &ParquetMetaData) -> Result<()> {
    let mut entries = footer.file_metadata().key_value_metadata().into_iter().flatten();
    let version = entries.find(|entry| entry.key == VERSION_KEY);
    match version.and_then(|entry| entry.value.as_ref()?.parse().ok()).unwrap_or(0) {
        FORMAT_VERSION => Ok(()),
        found => Err(Error::Format { what: path.to_string(), found }),
    }
}
