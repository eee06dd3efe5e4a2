//! The one place where the client's errors become [`Fault`]s.

use std::{error::Error as StdError, iter, time::Duration};

use itertools::Itertools;
use kube::{
    Error,
    client::AuthError,
    config::{InferConfigError, KubeconfigError},
    core::Status,
};

use crate::model::{Fault, FaultKind};

/// A proxy in front of the API server may answer with a whole page.
const LONGEST_CAUSE: usize = 400;

pub(super) fn classify(operation: &str, error: &Error) -> Fault {
    let (kind, cause) = match error {
        Error::Api(status) => answered(operation, status),
        // The error's own text can hold the credential plugin's environment and output.
        _ if causes(error).any(|cause| cause.is::<AuthError>()) => (
            FaultKind::Denied,
            "the kubeconfig's credentials cannot be obtained; `kubectl get nodes` will show why".into(),
        ),
        Error::ProxyProtocolDisabled { .. } | Error::ProxyProtocolUnsupported { .. } => (
            FaultKind::Refused,
            "only an HTTP proxy is supported; change HTTPS_PROXY or the kubeconfig's proxy-url".into(),
        ),
        Error::SerdeError(_) | Error::FromUtf8(_) => (FaultKind::Transient, "the reply is unreadable".into()),
        Error::BuildRequest(_) | Error::HttpError(_) | Error::RustlsTls(_) => (FaultKind::Refused, root_cause(error)),
        _ => (FaultKind::Transient, format!("the API server is unreachable ({})", root_cause(error))),
    };
    Fault::new(kind, format!("cannot {operation}: {cause}"))
}

pub(super) fn silent(operation: &str, waited: Duration) -> Fault {
    Fault::new(FaultKind::Transient, format!("cannot {operation}: the API server did not answer within {waited:.1?}"))
}

pub(super) fn unconfigured(error: &InferConfigError) -> Fault {
    let cause = match causes(error).find_map(|cause| cause.downcast_ref()) {
        // The parser quotes the lines around the mistake, which may hold a token.
        Some(KubeconfigError::Parse(_)) => "the kubeconfig is malformed".into(),
        Some(error) => one_line(&error.to_string()),
        None => root_cause(error),
    };
    let remedy = "point KUBECONFIG at a working kubeconfig, or run in a pod with a service account";
    Fault::new(FaultKind::Denied, format!("cannot find a Kubernetes cluster: {cause}; {remedy}"))
}

fn answered(operation: &str, status: &Status) -> (FaultKind, String) {
    let message = one_line(&status.message);
    let says = |words| message.contains(words);
    let caused_by = |reason| status.details.iter().flat_map(|d| &d.causes).any(|cause| cause.reason == reason);
    let kind = match status.code {
        401 => return (FaultKind::Denied, "the API server rejects the credentials; log in again".into()),
        403 if caused_by("NamespaceTerminating") => FaultKind::Outdated,
        // Quotas and admission policies answer 403 too, and no right would help against them.
        403 if says("forbidden: User ") => {
            return (
                FaultKind::Denied,
                format!("{message}; grant the permission to {operation}, as deploy/mm.yaml does"),
            );
        }
        404 if status.details.as_ref().is_some_and(|details| details.kind == "namespaces") => FaultKind::Refused,
        404 | 409 | 410 => FaultKind::Outdated,
        429 if caused_by("DisruptionBudget") || says("disruption budget") => FaultKind::Outdated,
        500 if says("more than one PodDisruptionBudget") => FaultKind::Refused,
        408 | 429 | 500.. => FaultKind::Transient,
        _ => FaultKind::Refused,
    };
    (kind, if message.is_empty() { format!("HTTP status {}", status.code) } else { message })
}

fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}

fn root_cause(error: &(dyn StdError + 'static)) -> String {
    one_line(&causes(error).last().unwrap_or(error).to_string())
}

fn one_line(text: &str) -> String {
    text.split_whitespace().join(" ").chars().take(LONGEST_CAUSE).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{FaultKind::*, *};
    use crate::k8s::object;

    #[test]
    fn answers_are_told_apart() {
        let cause = |reason| json!({"causes": [{"reason": reason}]});
        for (status, kind) in [
            (json!({"code": 401}), Denied),
            (json!({"code": 403, "message": r#"nodes is forbidden: User "u" cannot list resource "nodes""#}), Denied),
            (json!({"code": 403, "message": r#"configmaps "c" is forbidden: exceeded quota: q"#}), Refused),
            (json!({"code": 403, "details": cause("NamespaceTerminating")}), Outdated),
            (json!({"code": 404, "details": {"kind": "namespaces"}}), Refused),
            (json!({"code": 404, "details": {"kind": "configmaps"}}), Outdated),
            (json!({"code": 409}), Outdated),
            (json!({"code": 422}), Refused),
            (json!({"code": 429, "details": cause("DisruptionBudget")}), Outdated),
            (json!({"code": 429, "message": "Too many requests"}), Transient),
            (json!({"code": 500, "message": "This pod has more than one PodDisruptionBudget, which"}), Refused),
            (json!({"code": 503}), Transient),
        ] {
            assert_eq!(classify("list nodes", &Error::Api(object(status.clone()))).kind, kind, "{status}");
        }
    }

    #[test]
    fn a_page_of_html_becomes_one_short_line() {
        let page = Status::failure(&"<p>\nBad gateway\n</p>".repeat(500), "").with_code(502);
        let text = classify("list nodes", &Error::Api(page.boxed())).text;
        assert!(text.starts_with("cannot list nodes: <p> Bad gateway") && text.len() < 500, "{text}");
    }

    #[test]
    fn a_credential_plugins_output_is_not_repeated() {
        let failure = || AuthError::AuthExec("token=secret".into());
        for error in [Error::Auth(failure()), Error::Service(Box::new(failure()))] {
            let fault = classify("list nodes", &error);
            assert!(fault.kind == Denied && !fault.text.contains("secret"), "{fault:?}");
        }
    }
}
