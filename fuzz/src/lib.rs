//! What must hold of any records that a decoder gives.

use tracebaton_analysis::{Rules, analyze};
use tracebaton_model::otlp::{json, protobuf};
use tracebaton_model::{Batch, DecodeError, Receipt, Record, Signal};

pub const SIGNALS: [Signal; 2] = [Signal::Traces, Signal::Logs];

type Encode = fn(Signal, &[Record], &mut Vec<u8>);
type Decode = fn(Signal, &[u8], &Receipt) -> Result<Batch, DecodeError>;

/// The journal and `export` rely on this.
pub fn assert_they_read_back(records: &[Record]) {
    let encodings: [(Encode, Decode); 2] =
        [(protobuf::encode, protobuf::decode), (json::encode, json::decode)];
    for signal in SIGNALS {
        let own: Vec<_> = records.iter().filter(|it| it.signal() == signal).cloned().collect();
        for (encode, decode) in encodings {
            let mut request = Vec::new();
            encode(signal, &own, &mut request);
            assert_eq!(decode(signal, &request, &Receipt::default()).unwrap().records, own);
        }
    }
}

pub fn assert_order_and_repeats_change_nothing(records: &[Record]) {
    thread_local!(static RULES: Rules = Rules::default());
    let read = |records: &[Record]| RULES.with(|rules| format!("{:?}", analyze(records, rules)));
    let again: Vec<_> = records.iter().rev().chain(records.first()).cloned().collect();
    assert_eq!(read(records), read(&again));
}
