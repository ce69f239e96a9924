//! Measures masking on one core: `throughput FILE...`, each an OTLP protobuf trace request.

use std::time::{Duration, Instant};
use std::{env, error::Error, fs};

use tracebaton_masking::{Masker, PseudonymKey, Settings};
use tracebaton_model::{Receipt, Signal, otlp::protobuf};

const ROUNDS: usize = 7;

fn main() -> Result<(), Box<dyn Error>> {
    let masker = Masker::new(&Settings::default(), PseudonymKey::new(&[7; PseudonymKey::LEN]));
    let (mut bytes, mut spans, mut elapsed) = (0, 0, Duration::ZERO);
    for path in env::args().skip(1) {
        let request = fs::read(path)?;
        // The fastest round is the one that no other process interrupted.
        let mut fastest = Duration::MAX;
        for round in 0..ROUNDS {
            let mut batch = protobuf::decode(Signal::Traces, &request, &Receipt::default())?;
            let started = Instant::now();
            masker.mask(&mut batch.records);
            fastest = fastest.min(started.elapsed());
            spans += if round == 0 { batch.records.len() } else { 0 };
        }
        bytes += request.len();
        elapsed += fastest;
    }
    let seconds = elapsed.as_secs_f64();
    let (rate, each) = (bytes as f64 / 1e6 / seconds, seconds * 1e6 / spans as f64);
    println!("{spans} spans, {bytes} bytes: {rate:.0} MB/s, {each:.2} µs a span");
    Ok(())
}
