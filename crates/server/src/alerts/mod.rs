//! Alerts: each target is told what the store's feed says, at least once and without content.
//!
//! The feed is the outbox. A target's place in it moves only once the target has answered, so a
//! receiver that is down, or a restart, delays alerts and loses none. Nothing here runs while
//! there is nothing to tell.

mod alertmanager;
mod batch;
mod courier;
mod settings;
mod slack;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::TaskTracker;
use tracebaton_store::{SIEM_READER, now};

pub use settings::{AlertSettings, recipients};

use crate::{App, StartError};
use courier::Courier;

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Starts the work that fills the feed, and one courier for each target.
pub(crate) async fn start(
    app: &Arc<App>,
    own_url: &str,
    tasks: &TaskTracker,
) -> Result<(), StartError> {
    let mut names = settings::names(&app.config.alert)?;
    names.extend(app.config.siem.is_on().then(|| SIEM_READER.into()));
    let places = app.store.set_feed_readers(&names).await?;
    for ((settings, name), place) in app.config.alert.iter().zip(names).zip(places) {
        let courier = Courier::new(app.clone(), settings, name, own_url)?;
        tasks.spawn(app.stopping.clone().run_until_cancelled_owned(courier.run(place)));
    }
    tasks.spawn(app.stopping.clone().run_until_cancelled_owned(announce(app.clone())));
    Ok(())
}

/// Wakes when findings change or a deadline falls.
async fn announce(app: Arc<App>) {
    let mut changed = app.store.watch_findings();
    loop {
        let wait = match app.store.announce_findings().await {
            Ok(announced) => {
                app.metrics.count_findings(&announced.raised);
                announced.next.map_or(Duration::MAX, |next| next.since(now()))
            }
            Err(error) => {
                tracing::error!("findings could not be queued for alerts, and will be: {error}");
                RETRY_AFTER
            }
        };
        drop(tokio::time::timeout(wait, changed.changed()).await);
    }
}
