//! Starts the binary as a server in a scratch folder, and talks to it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;
use tracebaton_model::otlp::protobuf;
use tracebaton_model::{Record, Signal};

/// The binary, with none of the caller's own settings.
pub fn tracebaton() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tracebaton"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("TRACEBATON_")) {
        command.env_remove(name);
    }
    command
}

pub struct Server {
    process: Option<Child>,
    pub url: String,
    pub grpc_url: String,
    /// Sent with every request and command, if set.
    pub key: Option<String>,
    client: reqwest::Client,
    log: Arc<Mutex<String>>,
    folder: TempDir,
}

impl Server {
    pub fn start() -> Self {
        Self::with_config("")
    }

    pub fn with_config(config: &str) -> Self {
        let mut server = Self::prepare(config);
        server.restart();
        server
    }

    /// A server that is not yet started, so that files can be put beside its configuration.
    pub fn prepare(config: &str) -> Self {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let (url, grpc_url, log) = Default::default();
        let folder = TempDir::new().unwrap();
        let server = Self { process: None, url, grpc_url, key: None, client, log, folder };
        server.write("config.toml", config);
        server
    }

    /// A path in the scratch folder, which holds `config.toml` and `data`.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// The command that starts this server, on free ports.
    pub fn serve(&self) -> Command {
        let mut command = tracebaton();
        command.current_dir(self.folder.path()).args(["serve", "--data", "data"]);
        command.args([
            "--config",
            "config.toml",
            "--listen",
            "127.0.0.1:0",
            "--grpc-listen",
            "127.0.0.1:0",
        ]);
        command
    }

    /// Starts the server, killing it first if it runs.
    pub fn restart(&mut self) {
        self.restart_as(self.serve());
    }

    pub fn restart_as(&mut self, mut serve: Command) {
        self.kill();
        let process = self.process.insert(serve.stderr(Stdio::piped()).spawn().unwrap());
        let mut lines =
            BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let log = self.log.clone();
        let note = move |line: &str| log.lock().unwrap().extend([line, "\n"]);
        loop {
            let line =
                lines.next().unwrap_or_else(|| panic!("the server did not start:\n{}", self.log()));
            note(&line);
            let url = || line.rsplit(' ').next().unwrap().to_owned();
            if line.contains("OTLP/gRPC") {
                self.grpc_url = url();
            } else if line.contains("OTLP/HTTP") {
                self.url = url();
                break;
            }
        }
        std::thread::spawn(move || lines.for_each(|line| note(&line)));
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// SIGTERM.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal("TERM");
        self.process.take().unwrap().wait().unwrap()
    }

    pub fn signal(&self, name: &str) {
        let id = self.process.as_ref().unwrap().id().to_string();
        Command::new("sh").args(["-c", "kill -s $0 $1", name, &id]).status().unwrap();
    }

    /// The most memory that it has held, where the system tells.
    pub fn peak_mib(&self) -> Option<usize> {
        let status = format!("/proc/{}/status", self.process.as_ref()?.id());
        let status = std::fs::read_to_string(status).ok()?;
        let kib = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
        Some(kib.parse::<usize>().ok()? >> 10)
    }

    /// What it has written to standard error, in all its runs.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Runs a command against it, in the scratch folder.
    pub fn run(&self, arguments: &[&str]) -> Output {
        let mut command = tracebaton();
        command.current_dir(self.folder.path()).args(arguments);
        command.envs((!self.url.is_empty()).then_some(("TRACEBATON_URL", &self.url)));
        command.envs(self.key.iter().map(|key| ("TRACEBATON_API_KEY", key))).output().unwrap()
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        self.key.iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// The JSON of an answer that must be a success.
    pub async fn get(&self, path: &str) -> Value {
        json(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        json(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn status(&self, path: &str) -> u16 {
        self.request(Method::GET, path).send().await.unwrap().status().as_u16()
    }

    pub async fn maintain(&self) {
        json(self.request(Method::POST, "/api/v1/maintain")).await;
    }

    /// The OTLP request for the records of one signal.
    pub fn export(&self, signal: Signal, records: &[Record]) -> RequestBuilder {
        let mut body = Vec::new();
        protobuf::encode(signal, records, &mut body);
        let path = if signal == Signal::Traces { "/v1/traces" } else { "/v1/logs" };
        self.request(Method::POST, path).header("content-type", "application/x-protobuf").body(body)
    }

    /// Sends records, all of which must be accepted.
    pub async fn send(&self, records: &[Record]) {
        for signal in [Signal::Traces, Signal::Logs] {
            let response = self.export(signal, records).send().await.unwrap();
            assert_eq!(
                (response.status().as_u16(), response.text().await.unwrap()),
                (200, String::new())
            );
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}

pub async fn json(request: RequestBuilder) -> Value {
    let response = request.send().await.unwrap();
    let (url, status) = (response.url().clone(), response.status());
    let body = response.text().await.unwrap();
    assert!(status.is_success(), "{url} answered {status}: {body}");
    serde_json::from_str(&body).unwrap()
}

/// Waits for something that happens in the background. The limit only keeps a failure from hanging.
pub async fn eventually<T>(what: &str, mut outcome: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..1200 {
        if let Some(outcome) = outcome().await {
            return outcome;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("gave up waiting until {what}");
}
