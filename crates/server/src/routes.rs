//! The routes. Each that runs an analysis answers with lines of JSON: its progress, and then its result or its error.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Json, Query as UrlQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use basketry::{Error, InstructionSet, Job, Result};
use basketry_analysis::Format;
use basketry_analysis::frontend::{PageRequest, STYLE};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::error::HttpError;
use crate::gate::{Gate, check_request};
use crate::query::{Query, QueryMessage};
use crate::session::Session;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(150);
const SAMPLE_BASKET_COUNT: usize = 8;

type SessionState = State<Arc<Session>>;

pub fn build_router(session: Arc<Session>, gate: Gate) -> Router {
    let page = Html(include_str!("../assets/app.html").replace("{token}", gate.token()));
    let style = (
        [(header::CONTENT_TYPE, "text/css; charset=utf-8")],
        [STYLE, include_str!("../assets/app.css")].concat(),
    );
    let script =
        ([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], include_str!("../assets/app.js"));
    Router::new()
        .route("/", get(page))
        .route("/app.css", get(style))
        .route("/app.js", get(script))
        .route("/api/launch", get(async |State(session): SessionState| Json(session.describe_launch())))
        .route("/api/upload", post(upload_file))
        .route("/api/describe", post(describe_data))
        .route("/api/baskets", post(sample_baskets))
        .route("/api/query", post(run_query))
        .route("/api/export", post(export_result))
        .fallback(async || HttpError::new(StatusCode::NOT_FOUND, "there is no such route"))
        .layer(middleware::from_fn_with_state(Arc::new(gate), check_request))
        .with_state(session)
}

/// A job that is cancelled when it is dropped, as it is when the page aborts its request.
struct RunningJob<T> {
    job: Job,
    task: JoinHandle<Result<T, Value>>,
}

impl<T> Drop for RunningJob<T> {
    fn drop(&mut self) {
        self.job.cancel();
    }
}

fn serialize_error(error: &Error, session: &Session) -> Value {
    let choices = error.disambiguations().iter().map(|choice| {
        let options = choice
            .arguments
            .iter()
            .map(|(name, args)| (name, Vec::from_iter(args.iter().map(|arg| arg.to_string_lossy()))));
        json!({ "description": choice.description, "options": Vec::from_iter(options) })
    });
    json!({ "error": { "message": session.files.replace_paths(error.message_template()), "choices": Value::from_iter(choices) } })
}

impl<T: Send + 'static> RunningJob<T> {
    fn start(
        session: Arc<Session>,
        message: QueryMessage,
        operation: impl FnOnce(&Session, &Query) -> Result<T> + Send + 'static,
    ) -> Result<Self, HttpError> {
        let query = Query::new(message, &session.files)?;
        let job = InstructionSet::from_env()
            .and_then(|instruction_set| Job::new(session.thread_count, instruction_set));
        let job = job.map_err(|error| HttpError::bad_request(error.to_string()))?;
        let worker_job = job.clone();
        let task = tokio::task::spawn_blocking(move || {
            worker_job.run(|| operation(&session, &query)).map_err(|error| serialize_error(&error, &session))
        });
        Ok(Self { job, task })
    }

    async fn wait_for_result(&mut self) -> Result<T, Value> {
        (&mut self.task).await.unwrap_or_else(|_| {
            Err(json!({ "error": { "message": "basketry failed with an internal error" } }))
        })
    }
}

impl IntoResponse for RunningJob<Value> {
    fn into_response(self) -> Response {
        let lines = futures_util::stream::unfold(Some(self), async |running_job| {
            let mut running_job = running_job?;
            let (line, running_job) = match tokio::time::timeout(
                PROGRESS_INTERVAL,
                running_job.wait_for_result(),
            )
            .await
            {
                Ok(result) => {
                    (result.map_or_else(|error| error, |result| Value::from_iter([("result", result)])), None)
                }
                Err(_) => {
                    let progress = running_job.job.progress();
                    (
                        json!({ "progress": [progress.phase, progress.completed_steps, progress.total_steps] }),
                        Some(running_job),
                    )
                }
            };
            Some((Ok::<_, Infallible>(serde_json::to_string(&line).unwrap_or_default() + "\n"), running_job))
        });
        ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
    }
}

#[derive(Deserialize)]
struct UploadParameters {
    name: String,
}

async fn upload_file(
    State(session): SessionState,
    UrlQuery(UploadParameters { name }): UrlQuery<UploadParameters>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, HttpError> {
    let declared_size =
        headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    Ok(Json(json!({ "result": session.files.add_upload(&name, declared_size, body).await? })))
}

async fn describe_data(
    State(session): SessionState,
    Json(message): Json<QueryMessage>,
) -> Result<RunningJob<Value>, HttpError> {
    RunningJob::start(session, message, |session, query| {
        let request = query.build_request()?;
        Ok(json!(session.load_dataset(query, &request)?.describe_data(&request.options.read_options)?))
    })
}

async fn sample_baskets(
    State(session): SessionState,
    Json(message): Json<QueryMessage>,
) -> Result<RunningJob<Value>, HttpError> {
    RunningJob::start(session, message, |session, query| {
        let request = query.build_request()?;
        Ok(json!(request.sample_baskets(&session.load_dataset(query, &request)?, SAMPLE_BASKET_COUNT)?))
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PageMessage {
    query: QueryMessage,
    /// Without it, the answer is the summary alone.
    page: Option<PageRequest>,
}

async fn run_query(
    State(session): SessionState,
    Json(message): Json<PageMessage>,
) -> Result<RunningJob<Value>, HttpError> {
    RunningJob::start(session, message.query, move |session, query| {
        let start = Instant::now();
        let (metadata, outcome) = match message.page {
            Some(_) => session
                .get_or_compute_result(query)
                .map(|outcome| (outcome.metadata().clone(), Some(outcome)))?,
            None => (session.execute_query(query)?.metadata().clone(), None),
        };
        let (engine_seconds, [notes, findings]) = (start.elapsed().as_secs_f64(), metadata.list_statements());
        Ok(json!({
            "page": outcome.zip(message.page).map(|(outcome, page)| outcome.render_page(&page)).transpose()?,
            "notes": notes,
            "findings": findings,
            "size": metadata.dataset_size(),
            "code": query.format_code()?,
            "engine_seconds": engine_seconds,
        }))
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExportMessage {
    query: QueryMessage,
    extension: String,
}

async fn export_result(
    State(session): SessionState,
    Json(message): Json<ExportMessage>,
) -> Result<Response, HttpError> {
    let format = match message.extension.as_str() {
        "csv" => Format::Csv,
        "xlsx" => Format::Workbook,
        "html" => Format::Html,
        _ => return Err(HttpError::bad_request("extension must be csv, xlsx or html")),
    };
    let mut running_job = RunningJob::start(session, message.query, move |session, query| {
        let mut bytes = Vec::new();
        session.get_or_compute_result(query)?.write_to(format, &mut bytes).map(|()| bytes)
    })?;
    Ok(match running_job.wait_for_result().await {
        Ok(bytes) => ([(header::CONTENT_DISPOSITION, "attachment")], bytes).into_response(),
        Err(error) => (StatusCode::UNPROCESSABLE_ENTITY, Json(error)).into_response(),
    })
}
