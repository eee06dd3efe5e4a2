//! The Kubernetes adapters against a real API server that has no controllers and no kubelets. `KUBECONFIG` names the
//! service account of deploy/mm.yaml and `E2E_ADMIN_KUBECONFIG` an administrator; `tests/e2e/run k8s` sets both up.
//!
//! The tests run side by side on a fresh server, so each names its objects after itself.

mod e2e_k8s {
    mod events;
    mod inspect;
    mod lease;
    mod nodes;
    mod pods;
    mod relay;
    mod store;
    mod support;
    mod workloads;
}
