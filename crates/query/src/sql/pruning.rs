//! Turns a query's conditions on ids, times and attributes into less reading.

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::scalar::ScalarValue;
use tracebaton_analysis::join::Key;
use tracebaton_model::Timestamp;
use tracebaton_store::{Phrase, Selection, Table};

/// `filters` all hold for a row that is wanted. DataFusion has put their literals on the right.
pub fn select(table: Table, schema: SchemaRef, filters: &[Expr]) -> Selection {
    let (mut earliest, mut latest, mut phrases) = (Timestamp(0), Timestamp(u64::MAX), Vec::new());
    for filter in filters {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter else { continue };
        if let (Some("start_time" | "time"), Some(time)) = (column(left), time(right)) {
            match op {
                Operator::Gt | Operator::GtEq => earliest = earliest.max(time),
                Operator::Lt | Operator::LtEq => latest = latest.min(time),
                _ => {}
            }
        } else if *op == Operator::Eq && is_label(left) {
            // What stands for content is not among the indexed words.
            phrases.extend(text(right).filter(|it| !it.starts_with(['[', '{'])).map(Phrase::new));
        }
    }
    let keys = filters.iter().find_map(|filter| keys(table, filter));
    Selection { schema, keys, times: earliest..=latest, phrases }
}

/// The keys of the only workflows that a condition can hold for.
fn keys(table: Table, filter: &Expr) -> Option<Vec<Key>> {
    let is_key = |expr| match column(expr) {
        Some("id") => table == Table::Workflows,
        name => matches!(name, Some("workflow_id" | "trace_id")),
    };
    let parse = |expr| text(expr)?.parse().ok();
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if is_key(left) => {
            Some(vec![parse(right)?])
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some([keys(table, left)?, keys(table, right)?].concat())
        }
        Expr::InList(list) if !list.negated && is_key(&list.expr) => {
            list.list.iter().map(parse).collect()
        }
        _ => None,
    }
}

fn is_label(expr: &Expr) -> bool {
    match expr {
        Expr::ScalarFunction(call) if call.name() == "attr" => {
            column(&call.args[0]) == Some("attributes")
        }
        _ => matches!(column(expr), Some("name" | "service" | "event_name")),
    }
}

fn column(expr: &Expr) -> Option<&str> {
    expr.try_as_col().map(|column| column.name())
}

fn text(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}

fn time(expr: &Expr) -> Option<Timestamp> {
    match expr.as_literal()? {
        ScalarValue::TimestampNanosecond(nanos, _) => u64::try_from((*nanos)?).ok().map(Timestamp),
        _ => None,
    }
}
