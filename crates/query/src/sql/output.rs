//! An answer as JSON, CSV or Parquet.

use std::sync::Arc;

use datafusion::arrow::array::{Array, StringArray};
use datafusion::arrow::csv;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::writer::{JsonArray, WriterBuilder};
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use parquet::arrow::ArrowWriter;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::Answer;
use crate::{Error, Result};

fn unwritable(error: impl std::fmt::Display) -> Error {
    Error::Refused(format!("the answer cannot be written in this format: {error}"))
}

impl Answer {
    pub fn columns(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    /// A JSON array with an array for each row. Every digit of a number is kept.
    pub fn rows(&self) -> Result<Box<RawValue>> {
        let mut rows = Vec::new();
        for batch in &self.batches {
            // Column by column, since only the outermost level is written as arrays.
            let columns = batch.columns().iter().map(|column| {
                let alone =
                    RecordBatch::try_from_iter([("v", column.clone())]).map_err(unwritable)?;
                objects::<Cell>(&[alone])
            });
            let mut columns: Vec<_> =
                columns.map(|cells| cells.map(Vec::into_iter)).collect::<Result<_>>()?;
            let row = |_| {
                columns.iter_mut().map(|cells| cells.next().and_then(|it| it.v)).collect::<Vec<_>>()
            };
            rows.extend((0..batch.num_rows()).map(row));
        }
        serde_json::value::to_raw_value(&rows).map_err(unwritable)
    }

    /// Each row as a struct whose fields are named as the columns are.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        objects(&self.batches)
    }

    /// Text that a spreadsheet would take for a formula gets a leading apostrophe.
    pub fn to_csv(&self) -> Result<Vec<u8>> {
        let mut writer = csv::Writer::new(Vec::new());
        let empty = [RecordBatch::new_empty(self.schema.clone())];
        for batch in empty.iter().chain(&self.batches) {
            let columns =
                self.columns().into_iter().map(inert).zip(batch.columns()).map(|(name, column)| {
                    let formatter = ArrayFormatter::try_new(column, &FormatOptions::default())?;
                    let guard = if column.data_type().is_numeric() {
                        std::convert::identity
                    } else {
                        inert
                    };
                    let cell =
                        |row| column.is_valid(row).then(|| guard(formatter.value(row).to_string()));
                    let cells: StringArray = (0..column.len()).map(cell).collect();
                    Ok((name, Arc::new(cells) as _, true))
                });
            let columns: Vec<_> = columns.collect::<Result<_, ArrowError>>().map_err(unwritable)?;
            let texts = RecordBatch::try_from_iter_with_nullable(columns).map_err(unwritable)?;
            writer.write(&texts).map_err(unwritable)?;
        }
        Ok(writer.into_inner())
    }

    pub fn to_parquet(&self) -> Result<Vec<u8>> {
        let mut writer =
            ArrowWriter::try_new(Vec::new(), self.schema.clone(), None).map_err(unwritable)?;
        self.batches.iter().try_for_each(|batch| writer.write(batch)).map_err(unwritable)?;
        writer.into_inner().map_err(unwritable)
    }
}

#[derive(serde::Deserialize)]
struct Cell {
    v: Option<Box<RawValue>>,
}

fn objects<T: DeserializeOwned>(batches: &[RecordBatch]) -> Result<Vec<T>> {
    let mut writer =
        WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(Vec::new());
    batches.iter().try_for_each(|batch| writer.write(batch)).map_err(unwritable)?;
    writer.finish().map_err(unwritable)?;
    serde_json::from_slice(&writer.into_inner()).map_err(unwritable)
}

fn inert(text: String) -> String {
    let formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if formula { format!("'{text}") } else { text }
}
