//! Read-only SQL.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tracebaton_analysis::settings::Interval;
use tracebaton_query::View;
use tracebaton_query::sql::{self, Limits, TableDescription};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::parameters::Query;
use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(run_sql)).routes(routes!(list_tables))
}

/// The `[sql]` table of the configuration.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SqlSettings {
    timeout: Interval,
    memory: ByteSize,
    max_rows: usize,
}

impl Default for SqlSettings {
    fn default() -> Self {
        Self { timeout: Interval::seconds(30), memory: ByteSize::mib(128), max_rows: 100_000 }
    }
}

impl SqlSettings {
    pub(crate) fn limits(&self) -> Limits {
        Limits { time: self.timeout.0, memory: self.memory.as_u64() as usize, rows: self.max_rows }
    }
}

#[derive(Deserialize, ToSchema)]
struct SqlQuery {
    query: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SqlAnswer {
    pub columns: Vec<String>,
    #[schema(value_type = Vec<Vec<Value>>)]
    pub rows: Box<RawValue>,
    /// Whether rows beyond `sql.max_rows` were left out.
    pub truncated: bool,
}

#[derive(Serialize, ToSchema)]
struct TableList {
    tables: Vec<TableDescription>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Json,
    Csv,
    Parquet,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Output {
    #[param(inline)]
    format: Format,
}

/// Run a read-only SQL query.
#[utoipa::path(post, path = "/api/v1/sql", tag = "query", params(Output), request_body = SqlQuery,
    responses((status = 200, content(
        (SqlAnswer = "application/json"), (String = "text/csv"), ("application/vnd.apache.parquet")))))]
async fn run_sql(
    State(app): AppState,
    caller: Caller,
    Query(output): Query<Output>,
    Json(SqlQuery { query }): Json<SqlQuery>,
) -> Result<Response> {
    caller.trail.asked(&query);
    let limits = app.config.sql.limits();
    let _turn = app.sql_queries.take(&caller.project, 1, limits.time).await?;
    let answer = sql::run(&app.view(&caller), &query, limits).await?;
    let file =
        |media_type, bytes: Vec<u8>| ([(header::CONTENT_TYPE, media_type)], bytes).into_response();
    Ok(match output.format {
        Format::Json => {
            let (columns, rows, truncated) = (answer.columns(), answer.rows()?, answer.truncated);
            Json(SqlAnswer { columns, rows, truncated }).into_response()
        }
        // A file has nowhere to say that it is incomplete.
        _ if answer.truncated => {
            return Err(Problem::bad_request(
                "the answer has more rows than `sql.max_rows`; add a LIMIT, or raise it",
            ));
        }
        Format::Csv => file("text/csv; charset=utf-8", answer.to_csv()?),
        Format::Parquet => file("application/vnd.apache.parquet", answer.to_parquet()?),
    })
}

/// List the tables and their columns.
#[utoipa::path(get, path = "/api/v1/sql/tables", tag = "query", responses((status = 200, body = TableList)))]
async fn list_tables(State(app): AppState, caller: Caller) -> Result<Json<TableList>> {
    Ok(Json(TableList { tables: sql::tables(&app.view(&caller), app.config.sql.limits()).await? }))
}

impl App {
    pub(crate) fn view(&self, caller: &Caller) -> View {
        View { store: self.store.clone(), project: caller.project.clone(), content: caller.content }
    }
}

impl From<tracebaton_query::Error> for Problem {
    fn from(error: tracebaton_query::Error) -> Self {
        match error {
            tracebaton_query::Error::Refused(why) => Self::bad_request(why),
            tracebaton_query::Error::Store(error) => error.into(),
        }
    }
}
