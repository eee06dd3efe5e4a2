//! The verbs. Each has a timeout, and each write asks the fence first.

use std::{fmt::Debug, ops::ControlFlow};

use futures_util::{StreamExt, stream};
use k8s_openapi::api::core::v1::Event;
use kube::{
    Api, Resource,
    api::{ListParams, Patch, PatchParams, PostParams},
};
use serde::{Serialize, de::DeserializeOwned};

use super::{APP, Kube, faults};
use crate::model::{Fault, FaultKind};

/// Pages of 500 nodes raise the peak of memory by tens of MiB.
pub(super) const PAGE_SIZE: u32 = 100;
const CALLS_AT_ONCE: usize = 8;

pub(super) trait Object: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned {}
impl<K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned> Object for K {}

/// As RBAC words it: "list nodes".
fn operation<K: Object>(verb: &str) -> String {
    format!("{verb} {}", K::plural(&()))
}

fn post() -> PostParams {
    PostParams { field_manager: Some(APP.into()), ..PostParams::default() }
}

/// Runs a few calls at a time, and answers in any order.
pub(super) async fn several<F: Future, C: Default + Extend<F::Output>>(calls: impl IntoIterator<Item = F>) -> C {
    stream::iter(calls).buffer_unordered(CALLS_AT_ONCE).collect().await
}

impl Kube {
    pub(super) async fn call<T>(
        &self,
        operation: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Fault> {
        match tokio::time::timeout(self.timeout, request).await {
            Ok(reply) => reply.map_err(|error| faults::classify(operation, &error)),
            Err(_) => Err(faults::silent(operation, self.timeout)),
        }
    }

    pub(super) async fn write<T>(
        &self,
        operation: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Fault> {
        if !(self.fence)() {
            return Err(Fault::new(FaultKind::NotLeader, format!("cannot {operation}: this replica does not lead")));
        }
        self.call(operation, request).await
    }

    pub(super) async fn get<K: Object>(&self, api: &Api<K>, name: &str) -> Result<Option<K>, Fault> {
        self.call(&operation::<K>("get"), api.get_opt(name)).await
    }

    /// Hands over each object as its page arrives, until `take` has enough. Otherwise it ends with the list's
    /// resourceVersion.
    pub(super) async fn scan<K: Object>(
        &self,
        api: &Api<K>,
        params: ListParams,
        mut take: impl FnMut(K) -> ControlFlow<()>,
    ) -> Result<ControlFlow<(), String>, Fault> {
        // A list from the API server's cache has no pages, and kube would make it an exact one for a limit.
        let mut params = if params.resource_version.is_none() { params.limit(PAGE_SIZE) } else { params };
        loop {
            let page = self.call(&operation::<K>("list"), api.list(&params)).await?;
            if page.items.into_iter().try_for_each(&mut take).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(ControlFlow::Continue(page.metadata.resource_version.unwrap_or_default()));
            }
        }
    }

    /// Hands over every object, and returns the list's resourceVersion.
    pub(super) async fn each<K: Object>(
        &self,
        api: &Api<K>,
        params: ListParams,
        mut take: impl FnMut(K),
    ) -> Result<String, Fault> {
        let take = |object| {
            take(object);
            ControlFlow::Continue(())
        };
        Ok(self.scan(api, params, take).await?.continue_value().unwrap_or_default())
    }

    /// Lists, keeping only what `trim` makes of each object.
    pub(super) async fn list<K: Object, T, C: Default + Extend<T>>(
        &self,
        api: &Api<K>,
        params: ListParams,
        mut trim: impl FnMut(K) -> Option<T>,
    ) -> Result<C, Fault> {
        let mut kept = C::default();
        self.each(api, params, |object| kept.extend(trim(object))).await?;
        Ok(kept)
    }

    /// Replaces the object at its resourceVersion, or creates it if it has none.
    pub(super) async fn put<K: Object>(&self, api: &Api<K>, object: &K) -> Result<K, Fault> {
        match (&object.meta().name, &object.meta().resource_version) {
            (Some(name), Some(_)) => self.write(&operation::<K>("update"), api.replace(name, &post(), object)).await,
            _ => self.write(&operation::<K>("create"), api.create(&post(), object)).await,
        }
    }

    pub(super) async fn merge<K: Object>(
        &self,
        api: &Api<K>,
        name: &str,
        patch: serde_json::Value,
    ) -> Result<K, Fault> {
        let params = PatchParams { field_manager: Some(APP.into()), ..PatchParams::default() };
        self.write(&operation::<K>("patch"), api.patch(name, &params, &Patch::Merge(patch))).await
    }

    pub(crate) async fn create_event(&self, namespace: &str, event: &Event) -> Result<(), Fault> {
        self.put(&self.within(namespace), event).await.map(drop)
    }
}
