//! The store's tables, as DataFusion scans them.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, TryStreamExt, stream};
use tracebaton_store::{Piece, Selection, Snapshot, Table};

use super::pruning;

pub struct Provider {
    pub snapshot: Arc<Snapshot>,
    pub table: Table,
}

#[async_trait::async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = self.schema();
        let schema =
            projection.map_or(Ok(all.clone()), |columns| all.project(columns).map(Arc::new))?;
        let selection = pruning::select(self.table, schema.clone(), filters);
        // Partitions must agree on the pieces, and only a scan by id can differ from call to call.
        let count = if selection.keys.is_some() { 1 } else { session.config().target_partitions() };
        let partition = |index| -> Arc<dyn PartitionStream> {
            let (snapshot, table, selection) =
                (self.snapshot.clone(), self.table, selection.clone());
            Arc::new(Partition { snapshot, table, selection, index, count })
        };
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            (0..count).map(partition).collect(),
            None,
            [],
            false,
            limit,
        )?))
    }
}

/// Every `count`th piece of a scan.
struct Partition {
    snapshot: Arc<Snapshot>,
    table: Table,
    selection: Selection,
    index: usize,
    count: usize,
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.selection.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Self { table, index, count, .. } = *self;
        let (snapshot, selection) = (self.snapshot.clone(), self.selection.clone());
        let pieces = async move { snapshot.scan(table, selection).await };
        let ours = move |pieces: Vec<Piece>| {
            stream::iter(pieces).enumerate().filter_map(move |(at, piece)| async move {
                if at % count == index { Some(piece.await) } else { None }
            })
        };
        let batches = stream::once(pieces).map_ok(ours).try_flatten();
        let batches = batches.map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten();
        let batches = batches
            .map_err(|error: tracebaton_store::Error| DataFusionError::External(error.into()));
        Box::pin(RecordBatchStreamAdapter::new(self.schema().clone(), batches))
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.fmt(f)
    }
}

impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.fmt(f)
    }
}
