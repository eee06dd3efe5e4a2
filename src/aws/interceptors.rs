//! Our hooks into the SDK's handling of a request. Every service's crate re-exports the same traits.

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use aws_sdk_autoscaling::{
    config::{
        ConfigBag, Intercept, RuntimeComponents,
        http::HttpRequest,
        interceptors::{
            AfterDeserializationInterceptorContextRef, BeforeTransmitInterceptorContextRef, InterceptorContext,
        },
        retry::{ClassifyRetry, RetryAction},
    },
    error::BoxError,
};

use super::faults::{self, FenceClosed};
use crate::reconcile::Fence;

/// Asks the fence as the last thing before each attempt is sent.
#[derive(Clone)]
pub struct Fenced(pub Fence);

impl fmt::Debug for Fenced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Intercept for Fenced {
    fn name(&self) -> &'static str {
        "Fenced"
    }

    fn read_before_transmit(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if (self.0)() { Ok(()) } else { Err(FenceClosed.into()) }
    }
}

/// Forbids a retry unless the attempt was throttled, which proves that it had no effect.
#[derive(Debug)]
pub struct OnlyAfterThrottling;

impl ClassifyRetry for OnlyAfterThrottling {
    fn name(&self) -> &'static str {
        "OnlyAfterThrottling"
    }

    fn classify_retry(&self, attempt: &InterceptorContext) -> RetryAction {
        let body = attempt.response().and_then(|response| response.body().bytes());
        if !attempt.is_failed() || body.is_some_and(|body| faults::is_throttling(&String::from_utf8_lossy(body))) {
            RetryAction::NoActionIndicated
        } else {
            RetryAction::RetryForbidden
        }
    }
}

/// Keeps a reply's XML, because the SDK's types drop the fields that are newer than the SDK.
#[derive(Clone, Default)]
pub struct RawReply {
    text: Arc<Mutex<String>>,
    only_with: &'static str,
}

impl RawReply {
    /// For large replies that are seldom needed: one without this text is not kept.
    pub fn only_with(only_with: &'static str) -> Self {
        Self { only_with, ..Self::default() }
    }

    pub fn take(self) -> String {
        std::mem::take(&mut self.text.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

// Not derived: the reply may hold user data.
impl fmt::Debug for RawReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Intercept for RawReply {
    fn name(&self) -> &'static str {
        "RawReply"
    }

    fn read_after_deserialization(
        &self,
        reply: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let body = String::from_utf8_lossy(reply.response().body().bytes().unwrap_or_default());
        let kept = if body.contains(self.only_with) { body.into_owned() } else { String::new() };
        *self.text.lock().unwrap_or_else(PoisonError::into_inner) = kept;
        Ok(())
    }
}

/// For `mutate_request`: adds parameters to the form that the SDK has written.
pub fn appending(parameters: Vec<(String, String)>) -> impl Fn(&mut HttpRequest) + Send + Sync + 'static {
    move |request| {
        let form = String::from_utf8_lossy(request.body().bytes().unwrap_or_default()).into_owned();
        let form = form_urlencoded::Serializer::for_suffix(form, 0).extend_pairs(&parameters).finish();
        request.headers_mut().insert("content-length", form.len().to_string());
        *request.body_mut() = form.into();
    }
}
