//! Measures masking on one core: `throughput FILE...`, each an OTLP protobuf trace request.

use std::time::{Duration, Instant};
use std::{env, error::Error, fs};

use tracebaton_masking::{Masker, PseudonymKey, Settings};
use tracebaton_model::{Receipt, Signal, otlp::protobuf};

const ROUNDS: usize = 7;

fn main() -> Result<(), Box<dyn Error>> {
    let requests = env::args().skip(1).map(fs::read).collect::<Result<Vec<_>, _>>()?;
    // For each request, the fastest round is the one that no other process interrupted.
    let (mut fastest, mut spans) = (vec![Duration::MAX; requests.len()], 0);
    for _ in 0..ROUNDS {
        // A new masker, so that it has seen none of the text.
        let masker = Masker::new(&Settings::default(), PseudonymKey::new(&[7; PseudonymKey::LEN]));
        spans = 0;
        for (request, fastest) in requests.iter().zip(&mut fastest) {
            let mut batch = protobuf::decode(Signal::Traces, request, &Receipt::default())?;
            let started = Instant::now();
            masker.mask(&mut batch.records);
            *fastest = started.elapsed().min(*fastest);
            spans += batch.records.len();
        }
    }
    let bytes: usize = requests.iter().map(Vec::len).sum();
    let seconds = fastest.iter().sum::<Duration>().as_secs_f64();
    let (rate, each) = (bytes as f64 / 1e6 / seconds, seconds * 1e6 / spans as f64);
    println!("{spans} spans, {bytes} bytes: {rate:.0} MB/s, {each:.2} µs a span");
    Ok(())
}
