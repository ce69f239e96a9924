//! Sending records as an OTLP exporter does.

use std::time::{Duration, Instant};

use anyhow::Result;
use prost::Message;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Method, Response, StatusCode};
use tracebaton_model::otlp::response::{ExportResponse, PartialSuccess, Status};
use tracebaton_model::{Record, Signal, otlp::protobuf};

use super::Client;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(120);
const MOST_COMPLAINTS: usize = 10;

/// What the server took, and why it did not take the rest.
#[derive(Default)]
pub struct Delivery {
    pub spans: usize,
    pub logs: usize,
    pub rejected: usize,
    pub complaints: Vec<String>,
}

impl Delivery {
    pub fn and(mut self, other: Self) -> Self {
        self.spans += other.spans;
        self.logs += other.logs;
        self.rejected += other.rejected;
        self.complaints.extend(other.complaints);
        self.complaints.truncate(MOST_COMPLAINTS);
        self
    }
}

impl Client {
    /// Sends records of one signal, in smaller requests if the server or a proxy asks for that.
    pub async fn deliver(&self, records: &[Record]) -> Result<Delivery> {
        let (mut delivery, mut requests) = (Delivery::default(), vec![records]);
        while let Some(records @ [first, ..]) = requests.pop() {
            let response = self.export(first.signal(), records).await?;
            let status = response.status();
            let body = response.bytes().await.map_err(|error| self.unreachable(&error))?;
            let reason =
                || Status::decode(&*body).ok().map(|it| it.message).filter(|it| !it.is_empty());
            let outcome = match status {
                StatusCode::OK => match ExportResponse::decode(&*body) {
                    Ok(response) => response.partial_success.unwrap_or_default(),
                    Err(_) => return Err(self.refusal(status, None)),
                },
                StatusCode::PAYLOAD_TOO_LARGE if records.len() > 1 => {
                    requests.extend(records.chunks(records.len().div_ceil(2)));
                    continue;
                }
                StatusCode::PAYLOAD_TOO_LARGE => PartialSuccess {
                    rejected: 1,
                    error_message: reason().unwrap_or_else(|| status.to_string()),
                },
                _ => return Err(self.refusal(status, reason())),
            };
            let rejected = usize::try_from(outcome.rejected).unwrap_or(0).min(records.len());
            let (spans, logs) = match first.signal() {
                Signal::Traces => (records.len() - rejected, 0),
                Signal::Logs => (0, records.len() - rejected),
            };
            let complaints = (rejected > 0).then_some(outcome.error_message).into_iter().collect();
            delivery = delivery.and(Delivery { spans, logs, rejected, complaints });
        }
        Ok(delivery)
    }

    /// Tries until the answer is one that OTLP says not to retry, or patience runs out.
    async fn export(&self, signal: Signal, records: &[Record]) -> Result<Response> {
        let mut body = Vec::new();
        protobuf::encode(signal, records, &mut body);
        let request = self
            .request(Method::POST, &["v1", if signal == Signal::Logs { "logs" } else { "traces" }])
            .header(CONTENT_TYPE, "application/x-protobuf")
            .timeout(PATIENCE)
            .body(body);
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let Some(attempt) = request.try_clone() else {
                return self.send(request).await;
            };
            let answer = attempt.send().await;
            let backoff = pause.mul_f64(0.5 + fastrand::f64());
            let wait = match &answer {
                Ok(response) if matches!(response.status().as_u16(), 429 | 502..=504) => {
                    Some(retry_after(response).unwrap_or_default().max(backoff))
                }
                // Once a request has been cut off, the server may be starting again.
                Err(error) if !error.is_connect() || pause > FIRST_PAUSE => Some(backoff),
                _ => None,
            };
            match wait.filter(|wait| started.elapsed() + *wait < PATIENCE) {
                Some(wait) => tokio::time::sleep(wait).await,
                None => return answer.map_err(|error| self.unreachable(&error)),
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

/// The header is a number of seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    text.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into())).or_else(|| {
        let time = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
        time.duration_since(jiff::Timestamp::now()).try_into().ok()
    })
}
