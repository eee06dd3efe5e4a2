//! Reads the blueprints of many sources in few calls. A template version never changes, so at rest a listing of the
//! templates tells all that is new.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Either, Itertools};

use super::{
    Aws,
    calls::{ask_each, ask_in_batches},
    definition::Summary,
    ec2::{MOST_FILTER_VALUES, one_of},
    sources::{self, Listed},
    versions::VersionKey,
};
use crate::{
    model::{Answer, Source, TemplateRef, Version},
    reconcile::Answers,
};

const MOST_CONFIGURATION_NAMES: usize = 50;
/// Up to this many templates are read directly, which costs about as much as a listing.
const HANDFUL: usize = 3;
/// With more unknown versions than this, reading the whole region's takes fewer calls than it can have pages.
const SWEEP_ABOVE: usize = 25;

/// `keep` picks the part that is wanted.
pub async fn read<T>(aws: &Aws, sources: &[Source], keep: fn(Summary) -> T) -> Answers<Source, T> {
    let (configurations, templates): (Vec<_>, Vec<_>) = sources.iter().partition_map(|source| match source {
        Source::Configuration(_) => Either::Left(source.clone()),
        Source::Template(template) => Either::Right(template.clone()),
    });
    let mut answers = ask_in_batches(&configurations, MOST_CONFIGURATION_NAMES, async |batch| {
        let (names, mut found) = (batch.iter().map(|source| source.name().to_string()).collect(), BTreeMap::new());
        sources::each_configuration(aws, Some(names), |read| drop(found.insert(read.source.clone(), read.summary())))
            .await?;
        Ok(found)
    })
    .await;
    let templates = if templates.len() <= HANDFUL {
        ask_each(&templates, async |template| read_version(aws, template.clone()).await).await
    } else {
        through_listing(aws, templates).await
    };
    answers.extend(templates.into_iter().map(|(template, answer)| (Source::Template(template), answer)));
    aws.versions.prune();
    answers.into_iter().map(|(source, answer)| (source, answer.map(|found| found.map(keep)))).collect()
}

async fn read_version(aws: &Aws, template: TemplateRef) -> Answer<Summary> {
    Ok(sources::definition(aws, &Source::Template(template)).await?.map(|definition| definition.summary()))
}

async fn through_listing(aws: &Aws, templates: Vec<TemplateRef>) -> Answers<TemplateRef, Summary> {
    // EC2 may page through all templates for each filter, so several filters could cost more than none.
    let names: BTreeSet<_> = templates.iter().map(|template| &template.name).collect();
    let literal = !names.iter().any(|name| name.contains(['*', '?', '\\']));
    let filter = (literal && names.len() <= MOST_FILTER_VALUES).then(|| one_of("launch-template-name", names));
    let listing = match sources::templates(aws, filter).await {
        Ok(listing) => listing,
        Err(fault) => return templates.into_iter().map(|template| (template, Err(fault.clone()))).collect(),
    };
    let by_name: BTreeMap<_, _> = listing.iter().map(|listed| (&listed.name, listed)).collect();
    let resolve = |template: &TemplateRef| {
        let listed = *by_name.get(&template.name)?;
        let number = match template.version {
            Version::Latest => listed.latest,
            Version::Default => listed.default,
            Version::Number(number) => number,
        };
        template.id.as_ref().is_none_or(|id| *id == listed.id).then_some((listed, number))
    };
    let versions = read_listed(aws, templates.iter().filter_map(resolve).collect()).await;
    let answer = |template: &TemplateRef| versions.get(&key(resolve(template)?)).cloned();
    templates.iter().map(|template| (template.clone(), answer(template).unwrap_or(Ok(None)))).collect()
}

fn key((listed, number): (&Listed, u64)) -> VersionKey {
    (listed.id.clone(), number)
}

async fn read_listed(aws: &Aws, wanted: Vec<(&Listed, u64)>) -> BTreeMap<VersionKey, Answer<Summary>> {
    let wanted = wanted.into_iter().unique_by(|version| key(*version)).collect_vec();
    let unknown = || wanted.iter().copied().filter(|version| aws.versions.get(&key(*version)).is_none()).collect_vec();
    sweep_if_many(aws, &unknown()).await;
    let read = ask_each(&unknown(), async |&(listed, number)| {
        let template = TemplateRef::new(Some(&listed.id), &listed.name, Version::Number(number));
        let summary = read_version(aws, template).await?;
        Ok(summary.inspect(|summary| aws.versions.keep(key((listed, number)), summary.clone())))
    })
    .await;
    let mut answers: BTreeMap<_, _> = read.into_iter().map(|(version, answer)| (key(version), answer)).collect();
    for key in wanted.into_iter().map(key) {
        answers.entry(key).or_insert_with_key(|key| Ok(aws.versions.get(key)));
    }
    answers
}

/// A sweep reaches only latest and default versions. What it misses, for whatever reason, is asked for by itself.
async fn sweep_if_many(aws: &Aws, unknown: &[(&Listed, u64)]) {
    let mut aliases = BTreeSet::new();
    let mut reachable = BTreeMap::new();
    for &(listed, number) in unknown.iter().filter(|(listed, number)| [listed.latest, listed.default].contains(number))
    {
        aliases.insert(if number == listed.latest { Version::Latest } else { Version::Default });
        let source = Source::Template(TemplateRef::new(Some(&listed.id), &listed.name, Version::Number(number)));
        reachable.insert(source, key((listed, number)));
    }
    if reachable.len() <= SWEEP_ABOVE {
        return;
    }
    let swept = sources::sweep(aws, aliases, |definition| {
        if let Some(key) = reachable.remove(&definition.source) {
            aws.versions.keep(key, definition.summary());
        }
    });
    if let Err(fault) = swept.await {
        tracing::debug!(%fault, "reading launch template versions one by one");
    }
}
