//! `meaning_changed` over the corpus. Alternate cases are held out: the reader is tuned on the
//! others only, so a failure here names a held-out case only if it is a false alarm.

use tracebaton_analysis::{Kind, Rules, Severity};

use super::{found, relay};

/// Each case, whether it is held out, and the sender that an error blames if there is one.
fn outcomes(corpus: &str) -> impl Iterator<Item = (&str, bool, Option<Option<String>>)> {
    corpus.lines().filter(|line| !line.starts_with("# ")).enumerate().map(|(at, line)| {
        let case = line.replace('⏎', "\n");
        let fields: Vec<&str> = case.split(" ¦ ").collect();
        let scenario = relay(fields[0], fields[1], fields[2], fields.get(3).unwrap_or(&""));
        let findings = found(&scenario, &Rules::default(), Kind::MeaningChanged);
        let error = findings.into_iter().find(|it| it.severity > Severity::Info);
        (line, at % 2 == 1, error.map(|it| it.sender.map(Into::into)))
    })
}

#[test]
fn faults_are_found_on_their_hop() {
    let cases: Vec<_> = outcomes(include_str!("faulty.txt")).collect();
    for (held_out, least) in [(false, 0.95), (true, 0.9)] {
        let half: Vec<_> = cases.iter().filter(|case| case.1 == held_out).collect();
        let missed: Vec<_> =
            half.iter().filter(|case| case.2 != Some(Some("reader".into()))).collect();
        println!("held out: {held_out}; found {} of {}", half.len() - missed.len(), half.len());
        missed.iter().filter(|_| !held_out).for_each(|case| println!("  {:?} {}", case.2, case.0));
        assert!(half.len() >= 150 && missed.len() as f64 <= (1.0 - least) * half.len() as f64);
    }
}

#[test]
fn healthy_cases_raise_no_alarm() {
    let cases: Vec<_> = outcomes(include_str!("healthy.txt")).collect();
    let alarms: Vec<_> = cases.iter().filter(|case| case.2.is_some()).collect();
    assert!(cases.len() >= 300);
    assert!(alarms.is_empty(), "{alarms:#?}");
}

/// None of these is held out.
#[test]
fn a_denial_is_contradicted_only_by_a_statement_about_its_subject() {
    let alarms = outcomes(include_str!("other_subjects.txt")).filter(|case| case.2.is_some());
    let misses = outcomes(include_str!("same_subjects.txt")).filter(|case| case.2.is_none());
    let wrong: Vec<_> = alarms.chain(misses).map(|case| case.0).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
