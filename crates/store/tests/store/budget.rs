//! Workflows so small that their records are the least of what they weigh.

use std::time::Duration;

use tracebaton_analysis::scenario::Scenario;
use tracebaton_store::Settings;

use crate::fixture::Fixture;

#[test]
fn no_segment_is_merged_past_what_its_readings_allow() {
    let (seal_after, memory_budget) = (Duration::from_secs(3600), 1 << 20);
    let fixture = Fixture::with(Settings { seal_after, memory_budget, ..Settings::default() });
    let ping = |number| Scenario::numbered(number).span("ping", |s| s).records();
    let pings: Vec<_> = (1..=600).flat_map(ping).collect();
    pings.chunks(50).for_each(|request| fixture.send(request));
    fixture.maintain();
    assert_eq!(fixture.stats().workflows, 600);
    // By their records alone, all would fit one or two.
    let segments = fixture.files("segments/default/workflows").len();
    assert!(fixture.settings.storage.objects.is_some() || segments >= 7, "{segments}");
}
