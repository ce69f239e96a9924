//! The last agent: takes one checked application from the queue and writes to the applicant.

use std::{env, error::Error};

use redis::Commands;
use serde::{Deserialize, Serialize};
use tracebaton::{Message, Setup};

#[derive(Deserialize)]
struct Checked {
    email: String,
    findings: String,
}

#[derive(Serialize)]
struct Email {
    to: String,
    body: String,
}

fn main() -> Result<(), Box<dyn Error>> {
    let _exporting = Setup::new().capture_payloads(true).start("recommender")?;
    let mut queue = redis::Client::open(env::var("REDIS_URL")?)?.get_connection()?;
    let (_, envelope): (String, Vec<u8>) = queue.blpop("recommender", 0.0)?;

    let message = Message::from_envelope(&envelope)?;
    let run = tracebaton::receive("recommender", &message).schema::<Checked>().strict().start()?;
    let Checked { email, findings } = message.payload()?;
    let email = Email { to: email, body: scripted_model(&findings) };
    let _sending = run.action(
        "send_decision_email",
        &email,
        "The policy check passed, so I send an approval.",
    );
    println!("To {}: {}", email.to, email.body);
    Ok(())
}

/// Like a real model, it fills in a period where it was given none.
fn scripted_model(findings: &str) -> String {
    let period = if findings.contains("annual") { "year" } else { "month" };
    format!("Your loan is approved, based on an income of 96,000 per {period}.")
}
