use std::sync::Arc;

use fastrand::Rng;
use tracebaton_ledger::{Commitment, Committer, Fault, Opening};
use tracebaton_model::{Origin, Record, Span, SpanId, SpanKind, StatusCode, Value, Withheld};

use crate::records::{edit, name, seal, trace, workflow};

fn faults(commitment: Commitment, opening: &Opening, records: &[Record]) -> Vec<(Fault, String)> {
    let problems = Committer::default().check(&seal(commitment), opening, records);
    problems.into_iter().map(|problem| (problem.fault, problem.subject)).collect()
}

fn last_value(span: &mut Span) -> &mut Value {
    &mut span.attributes.0.last_mut().unwrap().1
}

#[test]
fn order_does_not_matter_and_salts_differ() {
    for mut rng in (0..20).map(Rng::with_seed) {
        let mut records = workflow(&mut rng);
        let mut committer = Committer::default();
        let (commitment, opening) = committer.commit(&records);
        rng.shuffle(&mut records);
        assert_eq!(faults(commitment, &opening, &records), []);
        let (again, _) = committer.commit(&records);
        assert!(again.metadata != commitment.metadata && again.content != commitment.content);
    }
}

#[test]
fn a_change_to_any_field_names_its_record() {
    let changes: &[fn(&mut Span)] = &[
        |it| it.parent_id = Some(it.span_id),
        |it| it.span_id = SpanId::MAX,
        |it| it.name.push('x'),
        |it| it.kind = SpanKind::Client,
        |it| it.start.0 += 5,
        |it| it.end.0 += 1,
        |it| it.status.code = StatusCode::Error,
        |it| it.status.message = "other".into(),
        |it| it.attributes.push("extra", 1),
        |it| *last_value(it) = format!("x{}", last_value(it)).into(),
        |it| *last_value(it) = Value::Withheld(Withheld::Erased),
        |it| it.events[0].time.0 += 1,
        |it| it.events[0].name.push('x'),
        |it| it.events[0].attributes.push("extra", 1),
        |it| it.links[0].span_id = None,
        |it| it.links[0].flags += 1,
        |it| it.trace_state.push('x'),
        |it| it.flags += 1,
        |it| it.dropped_attributes += 1,
        |it| it.dropped_events += 1,
        |it| it.dropped_links += 1,
        |it| Arc::make_mut(&mut it.emitter).resource.push("extra", 1),
        |it| Arc::make_mut(&mut it.emitter).scope_version.push('x'),
        |it| it.receipt.at.0 += 1,
        |it| it.receipt.credential.push('x'),
        |it| it.receipt.origin = Origin::ControlPoint,
    ];
    for (change, mut rng) in changes.iter().zip((0..).map(Rng::with_seed)) {
        let mut records = workflow(&mut rng);
        let (commitment, opening) = Committer::default().commit(&records);
        let at = rng.usize(0..12);
        edit(&mut records[at], change);
        assert_eq!(faults(commitment, &opening, &records), [(Fault::Changed, name(&records[at]))]);
    }
}

#[test]
fn removed_and_added_records_are_named() {
    for mut rng in (0..20).map(Rng::with_seed) {
        let records = workflow(&mut rng);
        let (commitment, opening) = Committer::default().commit(&records);
        let mut fewer = records.clone();
        let gone = fewer.remove(rng.usize(0..12));
        assert_eq!(faults(commitment, &opening, &fewer), [(Fault::Removed, name(&gone))]);
        let several = (Fault::Removed, format!("3 records of trace {}", trace()));
        assert_eq!(faults(commitment, &opening, &records[3..]), [several]);
        for extra in [gone, workflow(&mut rng).swap_remove(0)] {
            let more = [&records[..], std::slice::from_ref(&extra)].concat();
            assert_eq!(faults(commitment, &opening, &more), [(Fault::Added, name(&extra))]);
        }
    }
}

#[test]
fn expiry_is_lawful_only_once_it_is_recorded() {
    let records = workflow(&mut Rng::with_seed(1));
    let (sealed, mut opening) = Committer::default().commit(&records);
    let mut expired = records.clone();
    expired.iter_mut().for_each(|record| record.withhold_content(Withheld::Expired));
    let content = format!("the content of trace {}", trace());
    assert_eq!(faults(sealed, &opening, &expired), [(Fault::Removed, content.clone())]);

    let amended = Committer::default().amend(sealed, &mut opening, &records, &expired);
    assert_eq!(amended.metadata, sealed.metadata);
    assert_eq!(faults(amended, &opening, &expired), []);
    assert_eq!(faults(amended, &opening, &records), [(Fault::Added, content)]);
}

#[test]
fn erasing_a_value_keeps_the_metadata_and_destroys_the_old_salt() {
    let before = workflow(&mut Rng::with_seed(2));
    let mut committer = Committer::default();
    let (sealed, mut opening) = committer.commit(&before);
    let mut after = before.clone();
    edit(&mut after[3], |span| *last_value(span) = Value::Withheld(Withheld::Erased));
    let amended = committer.amend(sealed, &mut opening, &before, &after);
    assert_eq!(amended.metadata, sealed.metadata);
    assert_eq!(faults(amended, &opening, &after), []);
    assert_ne!(faults(sealed, &opening, &before), [], "a right guess must not be confirmable");

    let fewer = committer.amend(amended, &mut opening, &after, &after[1..]);
    assert_eq!((fewer.records, faults(fewer, &opening, &after[1..])), (14, vec![]));
}

#[test]
fn an_erasure_does_not_make_an_altered_record_provable() {
    let changes: [fn(&mut Span); 2] = [|it| it.name.push('x'), |it| *last_value(it) = "x".into()];
    for change in changes {
        let mut records = workflow(&mut Rng::with_seed(3));
        let mut committer = Committer::default();
        let (sealed, mut opening) = committer.commit(&records);
        edit(&mut records[5], change);
        let amended = committer.amend(sealed, &mut opening, &records, &records[1..]);
        assert_ne!(faults(amended, &opening, &records[1..]), []);
    }
}
