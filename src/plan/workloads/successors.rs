//! Waiting until the workloads that a drain has disturbed have recovered.

use super::{
    reader::{Known, Reader, all},
    replicas::Census,
};
use crate::model::workloads::Awaited;

/// Those that have fewer Ready pods than they had, and than they now want.
pub fn unrecovered<'n>(reader: &Reader<'_>, awaited: impl IntoIterator<Item = &'n Awaited>) -> Known<Vec<&'n Awaited>> {
    all(awaited.into_iter().map(|awaited| {
        let census = Census::of(reader, &awaited.workload)?;
        Ok(census.is_some_and(|it| it.ready() < awaited.ready.min(it.wanted())).then_some(awaited))
    }))
}
