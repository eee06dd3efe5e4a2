//! What `backtest` asks AWS for: prices when it is given none, and stand-ins.

use std::{slice, sync::Arc};

use anyhow::{Context, anyhow, ensure};

use crate::{
    aws::{Aws, Connection},
    backtest::prices::PriceHistory,
    model::{Fault, InstanceType, LaunchDemands, Product, SignedDuration, Timestamp, later},
    plan::stand_ins::{Needs, sift},
    reconcile::Cloud,
};

/// As far back as AWS keeps them.
const DAYS: i64 = 90;

async fn connect(region: Option<String>, profile: Option<String>) -> Result<Aws, Fault> {
    let fence = Arc::new(|| false);
    Aws::connect(Connection { region, profile, cluster: String::new(), fence, on_call: Arc::new(|_, _, _| {}) }).await
}

/// For a group in every zone, with an image and a template that ask for nothing more than its type has to give.
pub fn stand_ins(
    own: &InstanceType,
    region: Option<String>,
    profile: Option<String>,
) -> anyhow::Result<Vec<InstanceType>> {
    super::process::block_on(async {
        let aws = connect(region, profile).await.context("--instance-types is auto, and AWS cannot be asked")?;
        let answer = aws.lookalikes(slice::from_ref(own)).await.pop().map_or(Ok(None), |(_, answer)| answer);
        let lookalikes =
            answer?.with_context(|| format!("AWS has no {own} in {}: check the type and the region", aws.region()))?;
        let zones: Vec<_> = lookalikes.others.iter().flat_map(|other| other.zones.iter().cloned()).collect();
        Ok(sift(&lookalikes, Needs { zones: &zones, launch: &LaunchDemands::new(), image: None, excluded: &[] })
            .suitable)
    })
}

/// The history of `product`, and that of each stand-in, which may be empty.
pub fn price_history(
    product: Product,
    stand_ins: &[InstanceType],
    with_on_demand: bool,
    region: Option<String>,
    profile: Option<String>,
) -> anyhow::Result<(PriceHistory, Vec<PriceHistory>)> {
    super::process::block_on(async {
        let aws =
            connect(region, profile).await.context("no --prices or --spot-price is given, and AWS cannot be asked")?;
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
        let mut others = Vec::new();
        for instance_type in stand_ins.iter().cloned() {
            let rows = aws.spot_history(&Product { instance_type, ..product }, since).await?;
            others.push(PriceHistory::from_rows(rows).within(since, now));
        }
        Ok((history, others))
    })
}
