//! Lists, scans and projects give the same answers for open and for sealed workflows.

use std::ops::ControlFlow;

use tracebaton_analysis::{Kind, State};
use tracebaton_model::{Record, Timestamp, Value};
use tracebaton_store::{Content, Phrase, Scan, Summary, Target, WorkflowFilter};

use crate::fixture::Fixture;
use crate::workload::delegation;

/// Twelve workflows a second apart, of which the first six are sealed and every fourth is faulty.
fn half_sealed() -> Fixture {
    let fixture = Fixture::new();
    for number in 1..=12 {
        fixture.send(&delegation(number, number % 4 == 0));
        if number == 6 {
            fixture.maintain();
        }
    }
    fixture
}

fn number_of(time: Timestamp) -> u64 {
    time.since(tracebaton_analysis::scenario::Scenario::START).as_secs()
}

#[test]
fn filters_select_and_pages_follow_on() {
    let fixture = half_sealed();
    let numbers =
        |filter| fixture.list(filter).iter().map(|it| number_of(it.started_at)).collect::<Vec<_>>();
    let all = WorkflowFilter::default;
    assert_eq!(
        numbers(WorkflowFilter { principal: Some("user:1".into()), ..all() }),
        [10, 7, 4, 1]
    );
    assert_eq!(
        numbers(WorkflowFilter { finding: Some(Kind::TransitMismatch), ..all() }),
        [12, 8, 4]
    );
    assert_eq!(numbers(WorkflowFilter { task: Some("t-1".into()), ..all() }), [1]);
    assert_eq!(numbers(WorkflowFilter { agent: Some("review".into()), ..all() }).len(), 12);
    assert_eq!(numbers(WorkflowFilter { agent: Some("rev".into()), ..all() }).len(), 0);

    let (mut paged, mut filter) = (Vec::new(), WorkflowFilter { limit: Some(5), ..all() });
    loop {
        let page = fixture.run(fixture.store().workflows(&fixture.project, &filter)).unwrap();
        paged.extend(page.items.iter().map(|it| number_of(it.started_at)));
        // Neither a newer workflow nor sealing shifts the pages.
        fixture.send(&delegation(20 + paged.len() as u32, false));
        fixture.maintain();
        filter.cursor = page.next;
        if filter.cursor.is_none() {
            break;
        }
    }
    assert_eq!(paged, (1..=12).rev().collect::<Vec<_>>());
}

#[test]
fn a_scan_finds_words_in_content_only_when_content_is_shown() {
    let fixture = half_sealed();
    fixture.maintain();
    let visited = |text: &str, content| {
        let scan = Scan {
            phrases: vec![Phrase::new(text)],
            content,
            times: Timestamp(0)..=Timestamp::MAX,
        };
        let mut visited = Vec::new();
        let visit = |records: &[Record]| {
            visited.push(number_of(records[0].time()));
            ControlFlow::Continue(())
        };
        fixture.run(fixture.store().scan(&fixture.project, &scan, visit)).unwrap();
        visited
    };
    assert!(visited("of MARKER3", Content::Shown).contains(&3));
    assert!(visited("read_document", Content::Hidden).contains(&3));
    assert!(visited("marker3", Content::Hidden).is_empty());
    assert!(visited("marker99", Content::Shown).is_empty());
}

#[test]
fn hidden_content_is_absent_from_open_and_sealed_records() {
    let fixture = half_sealed();
    for number in [1, 12] {
        let key = delegation(number, false)[0].trace_id().unwrap().into();
        let records = fixture.run(fixture.store().records(&fixture.project, key, Content::Hidden));
        let mut content = Vec::new();
        records
            .unwrap()
            .iter()
            .for_each(|it| it.for_each_content(|value| content.push(value.clone())));
        assert_eq!(content.len(), 5);
        assert!(content.iter().all(|value| matches!(value, Value::Withheld(_))));
    }
}

#[test]
fn nothing_joins_across_projects() {
    let mut fixture = half_sealed();
    fixture.project = "other".parse().unwrap();
    let (sealed, open) = (delegation(1, false), delegation(12, false));
    assert!(fixture.workflow(sealed[0].trace_id().unwrap()).is_none());
    fixture.send(&[sealed[0].clone(), open[0].clone()]);
    for _ in ["open", "sealed"] {
        assert_eq!((fixture.stats().spans, fixture.stats().workflows), (2, 2));
        assert_eq!(fixture.records(open[0].trace_id().unwrap()).len(), 1);
        fixture.maintain();
    }
}

#[test]
fn rare_and_common_filters_agree_with_the_whole_list_after_an_erasure() {
    let fixture = Fixture::new();
    let workflows: Vec<_> = (1..=150).map(|number| delegation(number, number % 70 == 0)).collect();
    fixture.send(&workflows[..140].concat());
    fixture.maintain();
    fixture.send(&workflows[140..].concat());
    let all = || WorkflowFilter { limit: Some(1000), ..WorkflowFilter::default() };
    assert_eq!(fixture.list(all()).len(), 150);
    fixture
        .run(fixture.store().erase(&fixture.project, &Target::Subject("user:2".into())))
        .unwrap();

    let whole = fixture.list(all());
    assert_eq!(whole.len(), 100);
    let agrees = |filter, passes: &dyn Fn(&Summary) -> bool| {
        let expected = whole.iter().filter(|it| passes(it)).map(|it| it.id).collect::<Vec<_>>();
        assert_eq!(fixture.list(filter).iter().map(|it| it.id).collect::<Vec<_>>(), expected);
    };
    for number in (1..=150).step_by(7) {
        let task = Some(format!("t-{number}"));
        agrees(WorkflowFilter { task, ..all() }, &|it| number_of(it.started_at) == number);
    }
    let finding = Some(Kind::TransitMismatch);
    for principal in ["user:0", "user:1", "user:2"].map(|it| Some(it.to_owned())) {
        let filter = WorkflowFilter { principal: principal.clone(), ..all() };
        agrees(filter.clone(), &|it| it.principal == principal);
        agrees(WorkflowFilter { finding, ..filter }, &|it| {
            it.principal == principal && !it.findings.is_empty()
        });
    }
    for state in [State::Running, State::Completed, State::Failed] {
        agrees(WorkflowFilter { state: Some(state), ..all() }, &|it| it.state == state);
    }
}
