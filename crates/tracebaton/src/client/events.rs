//! The server's event streams, resumed where they broke off.

use std::time::Duration;

use anyhow::Result;
use reqwest::{RequestBuilder, Response};

use super::{Client, Reply};
use crate::terminal;

const RECONNECT_AFTER: Duration = Duration::from_secs(1);

pub struct Events {
    request: RequestBuilder,
    client: Client,
    response: Response,
    unread: Vec<u8>,
    /// The id of the last whole event, and the fields of the one being read.
    last_id: String,
    id: Option<String>,
    data: Option<String>,
}

impl Events {
    pub async fn open(client: &Client, request: RequestBuilder) -> Result<Self> {
        let response = client.send(request.try_clone().expect("it has no body")).await?;
        let (unread, last_id, id, data) = Default::default();
        Ok(Self { request, client: client.clone(), response, unread, last_id, id, data })
    }

    /// The data of the next event. Waits for a server that has gone away, and stops if it refuses.
    pub async fn next(&mut self) -> Result<Reply> {
        loop {
            while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line = String::from_utf8(self.unread.drain(..=end).collect())?;
                match line.trim_end().split_once(": ") {
                    Some(("id", id)) => self.id = Some(id.to_owned()),
                    Some(("data", data)) => self.data = Some(data.to_owned()),
                    _ if line.trim_end().is_empty() => {
                        self.id.take().into_iter().for_each(|id| self.last_id = id);
                        if let Some(data) = self.data.take() {
                            return Ok(Reply(data));
                        }
                    }
                    _ => {}
                }
            }
            match self.response.chunk().await {
                Ok(Some(bytes)) => self.unread.extend(bytes),
                _ => self.reconnect().await?,
            }
        }
    }

    async fn reconnect(&mut self) -> Result<()> {
        terminal::note("the server has gone away; waiting for it");
        (self.unread, self.id, self.data) = Default::default();
        loop {
            tokio::time::sleep(RECONNECT_AFTER).await;
            let request = self.request.try_clone().expect("it has no body");
            match request.header("last-event-id", &self.last_id).send().await {
                Ok(response) if response.status().is_success() => {
                    self.response = response;
                    return Ok(());
                }
                Ok(response) if response.status().is_client_error() => {
                    return Err(self.client.refusal(response.status(), None));
                }
                _ => {}
            }
        }
    }
}
