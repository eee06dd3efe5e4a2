//! The one place that reads AWS's error codes and sentences.

use std::error::Error;

use aws_sdk_autoscaling::error::{ErrorMetadata, ProvideErrorMetadata, SdkError};
use itertools::Itertools;

use super::call::Call;
use crate::model::{Fault, FaultKind};

/// In characters. An Event's message holds 1,024 bytes, and has more to say than this.
const LONGEST_CAUSE: usize = 300;

const THROTTLING: [&str; 5] =
    ["Throttling", "ThrottlingException", "RequestLimitExceeded", "RequestThrottled", "RequestThrottledException"];
const BUSY: [&str; 3] = ["ResourceContention", "RequestTimeout", "RequestTimeoutException"];
const NOT_ALLOWED: [&str; 3] = ["AccessDenied", "AccessDeniedException", "UnauthorizedOperation"];
const BAD_CREDENTIALS: [&str; 9] = [
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "IncompleteSignature",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];
const NO_QUEUE: [&str; 2] = ["AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist"];

/// Auto Scaling calls most refusals `ValidationError`, so only their wording tells them apart.
struct Signs {
    codes: &'static [&'static str],
    /// In lower case.
    wordings: &'static [&'static str],
}

const ABSENT: Signs = Signs {
    codes: &[
        "InvalidLaunchTemplateId.NotFound",
        "InvalidLaunchTemplateId.VersionNotFound",
        "InvalidLaunchTemplateName.NotFoundException",
    ],
    wordings: &["not found", "no lifecycle hook found", "no active lifecycle action found"],
};

const EXISTS: Signs =
    Signs { codes: &["AlreadyExists", "InvalidLaunchTemplateName.AlreadyExistsException"], wordings: &[] };

const MOVED_ON: Signs = Signs {
    codes: &["ScalingActivityInProgress", "ResourceInUse", "InstanceRefreshInProgress"],
    wordings: &[
        "not in inservice",
        "not in standby",
        "not part of",
        "above max value",
        "below min value",
        "min size constraint",
        "must be between the specified min size",
        "max bound",
        "process is suspended",
        "pending delete",
        "the specified launch template",
    ],
};

/// For a write that leaves desired as it is, this is a lasting refusal.
const SIZES_FORBID: Signs = Signs { codes: &[], wordings: &["update the autoscalinggroup sizes appropriately"] };

impl Signs {
    fn show_in(&self, error: &impl ProvideErrorMetadata) -> bool {
        let (code, message) = (error.code().unwrap_or_default(), error.message().unwrap_or_default().to_lowercase());
        self.codes.contains(&code)
            || code == "ValidationError" && self.wordings.iter().any(|wording| message.contains(wording))
    }
}

/// A refusal that is an answer, and no fault, to whoever expects it.
#[derive(Clone, Copy)]
pub enum Harmless {
    Absent,
    Exists,
}

impl Harmless {
    pub fn matches(self, error: &impl ProvideErrorMetadata) -> bool {
        match self {
            Self::Absent => ABSENT.show_in(error),
            Self::Exists => EXISTS.show_in(error),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("this process is not the leader")]
pub struct FenceClosed;

/// Whether the XML of an error says that the request was turned away for its rate.
pub fn is_throttling(reply: &str) -> bool {
    THROTTLING.iter().any(|code| reply.contains(&format!("<Code>{code}</Code>")))
}

pub fn is_throttled(error: &impl ProvideErrorMetadata) -> bool {
    error.code().is_some_and(|code| THROTTLING.contains(&code))
}

pub fn classify<E: ProvideErrorMetadata + Error + 'static>(call: Call, error: &SdkError<E>) -> Fault {
    let transient = |what: &str| Fault::new(FaultKind::Transient, format!("{call} {what}"));
    let out_of_reach = |what: &str| transient(&format!("{what}{}", way_around(call)));
    if causes(error).any(|cause| cause.is::<FenceClosed>()) {
        return Fault::new(FaultKind::NotLeader, format!("{call} was held back: {FenceClosed}"));
    }
    match error {
        SdkError::ServiceError(reply) => match (reply.err().code(), reply.raw().status()) {
            (Some(code), _) if THROTTLING.contains(&code) => transient("was throttled"),
            (Some(code), status) if status.is_server_error() || BUSY.contains(&code) => {
                transient(&format!("failed inside AWS ({})", tidy(code)))
            }
            (Some(code), _) => refusal(call, code, reply.err()),
            (None, status) if status.is_success() => unreadable(call),
            (None, status) => out_of_reach(&format!("got HTTP {} with no error code", status.as_u16())),
        },
        SdkError::TimeoutError(_) => out_of_reach("timed out"),
        SdkError::DispatchFailure(failure) if failure.is_timeout() => out_of_reach("timed out"),
        // The SDK does not export the type of a credential provider's error.
        SdkError::DispatchFailure(_) if causes(error).any(|cause| cause.to_string().contains("credential")) => {
            no_credentials(Some(error))
        }
        SdkError::DispatchFailure(_) => out_of_reach(&format!("got no reply: {}", root_cause(error))),
        SdkError::ConstructionFailure(_) => {
            Fault::new(FaultKind::Refused, format!("{call} cannot be sent: {}", root_cause(error)))
        }
        _ => unreadable(call),
    }
}

pub fn classify_resize<E: ProvideErrorMetadata + Error + 'static>(call: Call, error: &SdkError<E>) -> Fault {
    let fault = classify(call, error);
    if SIZES_FORBID.show_in(error) { Fault { kind: FaultKind::Outdated, ..fault } } else { fault }
}

/// What to add when a service cannot be reached at all. Only Pricing is in another region, and can be done without.
fn way_around(call: Call) -> &'static str {
    match call.service_and_operation() {
        ("pricing", _) => "; pass a --pricing-region that can be reached, or --ignore-prices to follow the tags alone",
        _ => "",
    }
}

fn refusal(call: Call, code: &str, error: &impl ProvideErrorMetadata) -> Fault {
    let message = error.message().unwrap_or_default();
    if BAD_CREDENTIALS.contains(&code) {
        let text = format!("{call}: AWS rejects the credentials ({code}); renew them, and check the region and clock");
        return Fault::new(FaultKind::Denied, text);
    }
    if NOT_ALLOWED.contains(&code) && message.contains("service control policy") {
        let cause = "your organisation forbids it in a service control policy, which no policy on the role overrides";
        return Fault::new(FaultKind::Denied, format!("{call} was denied: {cause}{}", way_around(call)));
    }
    if NOT_ALLOWED.contains(&code) {
        let right = missing_right(message).unwrap_or_else(|| call.right().to_string());
        return Fault::new(FaultKind::Denied, format!("{call} was denied; allow {right} as in deploy/iam-policy.json"));
    }
    if NO_QUEUE.contains(&code) {
        let text = format!("{call}: the region has no such queue; check --interruption-queue");
        return Fault::new(FaultKind::Refused, text);
    }
    let moved_on = [ABSENT, EXISTS, MOVED_ON].iter().any(|signs| signs.show_in(error));
    let kind = if moved_on { FaultKind::Outdated } else { FaultKind::Refused };
    Fault::new(kind, format!("{call} was refused ({}): {}", tidy(code), tidy(message)))
}

/// Some calls need rights besides their own. The rest of a denial names the session, which changes.
fn missing_right(message: &str) -> Option<String> {
    if message.contains("not authorized to use launch template") {
        return Some("ec2:RunInstances, ec2:CreateTags and iam:PassRole for the launch template".into());
    }
    let (_, rest) = message.split_once("not authorized to perform: ")?;
    rest.split_whitespace().next().map(tidy)
}

/// The parser's own error is left out, since it may quote the reply.
pub fn unreadable(call: Call) -> Fault {
    Fault::new(FaultKind::Transient, format!("{call} got a reply that cannot be read"))
}

pub fn no_credentials(error: Option<&(dyn Error + 'static)>) -> Fault {
    let cause = error.map(|error| format!(" ({})", root_cause(error))).unwrap_or_default();
    let remedy =
        "give the pod a role through IRSA or Pod Identity, pass a --profile that exists, or set AWS_ACCESS_KEY_ID";
    Fault::new(FaultKind::Denied, format!("no AWS credentials{cause}; {remedy}"))
}

/// An entry of a batch that failed while the call succeeded.
pub fn failed_entry(call: Call, code: &str, our_fault: bool) -> Fault {
    let kind = if our_fault { FaultKind::Outdated } else { FaultKind::Transient };
    Fault::new(kind, format!("{call} failed for some entries ({})", tidy(code)))
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let root = causes(error).last().unwrap_or(error);
    match root.downcast_ref::<ErrorMetadata>() {
        Some(reply) => tidy(reply.message().or(reply.code()).unwrap_or_default()),
        // The credential chain goes on to list every provider that it tried.
        None => tidy(root.to_string().split(". Attempted:").next().unwrap_or_default()),
    }
}

/// One line of bounded length, without what is secret or differs between repeats.
fn tidy(message: &str) -> String {
    // A validation error quotes the value that it objects to.
    if message.to_lowercase().replace([' ', '-', '_'], "").contains("userdata") {
        return "AWS does not accept the user data".into();
    }
    let message = message.split("Encoded authorization failure message").next().unwrap_or_default();
    let words = message.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty() && !is_request_id(word)).join(" ");
    line.chars().take(LONGEST_CAUSE).collect()
}

fn is_request_id(word: &str) -> bool {
    let parts = word.trim_matches(|c: char| !c.is_ascii_alphanumeric()).split('-');
    parts.map(str::len).eq([8, 4, 4, 4, 12])
}
