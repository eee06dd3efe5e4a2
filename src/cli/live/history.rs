//! The prices that `backtest` replays when it is given none.

use std::{slice, sync::Arc};

use anyhow::{Context, anyhow, ensure};

use crate::{
    aws::{Aws, Connection},
    backtest::prices::PriceHistory,
    model::{Product, SignedDuration, Timestamp, later},
    reconcile::Cloud,
};

/// As far back as AWS keeps them.
const DAYS: i64 = 90;

pub fn price_history(
    product: Product,
    with_on_demand: bool,
    region: Option<String>,
    profile: Option<String>,
) -> anyhow::Result<PriceHistory> {
    let fence = Arc::new(|| false);
    let connection = Connection { region, profile, cluster: String::new(), fence, on_call: Arc::new(|_, _, _| {}) };
    super::block_on(async {
        let aws =
            Aws::connect(connection).await.context("no --prices or --spot-price is given, and AWS cannot be asked")?;
        let (instance_type, region) = (&product.instance_type, aws.region());
        let now = Timestamp::now();
        let since = later(now, SignedDuration::from_hours(-24 * DAYS));
        let rows = aws.spot_history(&product, since).await?;
        ensure!(
            !rows.is_empty(),
            "AWS has no spot prices for {instance_type} in {region}: check the type and the region"
        );
        let mut history = PriceHistory::from_rows(rows).within(since, now);
        history.notes.push(format!("The prices are AWS's for Linux in {region}, over the last {DAYS} days."));
        if with_on_demand && let Some((_, price)) = aws.on_demand_prices(slice::from_ref(&product)).await.pop() {
            history.on_demand = price.map_err(|fault| {
                // The fault's own remedy is for the daemon.
                let cause = fault.text.split("; ").next().unwrap_or_default();
                anyhow!("{cause}; add --on-demand-price")
            })?;
        }
        Ok(history)
    })
}
