//! The journal's format, compiled apart from the rest of the store.

#![no_main]

#[path = "../../../crates/store/src/journal/format.rs"]
mod format;

use tracebaton_analysis::scenario::Scenario;

use intake::Delivery;

type Position = u64;
type Result<T> = std::result::Result<T, Error>;
const FORMAT_VERSION: u32 = 1;

#[allow(dead_code, reason = "only the store reads the details")]
enum Error {
    Format { what: String, found: u32 },
    Damaged,
}

impl Error {
    fn damaged<E>(_: impl ToString) -> impl Fn(E) -> Self {
        |_| Self::Damaged
    }
}

mod intake {
    use tracebaton_model::Record;

    #[derive(Default)]
    pub struct Delivery {
        pub project: String,
        pub records: Vec<Record>,
        pub place: std::ops::Range<u64>,
        pub replayed: bool,
        pub weight: usize,
    }

    impl Delivery {
        pub fn new(project: String, records: Vec<Record>) -> Self {
            Self { project, records, ..Self::default() }
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: (u16, bool, &[u8])| {
    let (place, is_checksummed, damage) = input;
    let read = |file: &[u8]| format::read(file, 0, "journal".as_ref());
    let _ = read(damage);

    let sent = [1, 2, 3].map(|number| Scenario::numbered(number).model("Hello", "Hello").records());
    let (header, marker) = format::header();
    let mut frames = sent.clone().map(|records| {
        format::Frame::of(&Delivery::new("default".into(), records)).marked(marker).to_vec()
    });
    let hit = frames[1].iter_mut().skip(usize::from(place) % 512);
    hit.zip(damage).for_each(|(byte, new)| *byte = *new);
    // So that damage also reaches the code behind the checksum.
    if is_checksummed {
        let checksum = crc32fast::hash(&frames[1][16..]);
        frames[1][12..16].copy_from_slice(&checksum.to_le_bytes());
    }
    let found = read(&[header, frames.concat()].concat()).ok().expect("the file is readable");
    let found: Vec<_> = found.into_iter().map(|delivery| delivery.records).collect();
    assert!(found.first() == sent.first() && found.last() == sent.last(), "a neighbour was lost");
    assert!(is_checksummed || found.iter().all(|it| sent.contains(it)), "damage was believed");
});
