//! Looks now and then for groups that were meant for us, and that a misspelt tag hides from the passes.

use super::audience::Audience;
use crate::{
    model::{News, SignedDuration, later, near_misses, seconds},
    reconcile::{Clock, Cloud, Report},
};

/// It has to read all the region's groups. By default this makes an hour, which is as long as an Event is kept.
const PASSES_BETWEEN: i32 = 120;

pub(super) async fn keep_looking(
    cloud: &impl Cloud,
    clock: &impl Clock,
    audience: &impl Audience,
    cluster: &str,
    refresh_interval: SignedDuration,
) {
    // The first pass has the most to read, so it goes first.
    clock.sleep_until(later(clock.now(), seconds(5))).await;
    loop {
        let mut report = Report::default();
        // A failure is the passes' to tell, since they make the same call.
        for group in cloud.untagged_groups(cluster).await.unwrap_or_default() {
            let warning = |tag| (group.name.clone(), News::NotManaged(tag));
            report.news.extend(near_misses(&group.tags).map(warning));
        }
        audience.tell(&report);
        clock.sleep_until(later(clock.now(), refresh_interval.saturating_mul(PASSES_BETWEEN))).await;
    }
}
