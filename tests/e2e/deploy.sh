# The stages that test deploy/ without the daemon.

stage_lint() {
  cfn-lint deploy/interruption-queue.yaml
  actionlint .github/workflows/*.yml
  shellcheck --external-sources --check-sourced .ci/run deploy/render tests/e2e/run tests/mutants/run
  check_policies

  local version
  version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
  grep -qxF "appVersion: $version" deploy/chart/Chart.yaml || fail "the chart's appVersion is not the crate's $version"
}

check_policies() {
  local policy size
  for policy in deploy/iam-policy*.json; do
    # EKS's longest cluster name, and a role.
    sed -e "s/<my-cluster-name>/$(printf %0100d 0)/" -e 's|<my-node-role-arn>|arn:aws:iam::111122223333:role/nodes|' \
      "$policy" >"$work/policy.json"
    size=$(jq --compact-output --join-output . "$work/policy.json" | wc -c)
    ((size <= 6144)) || fail "$policy has $size characters, and IAM takes 6144 in a managed policy"

    # cfn-lint knows IAM's actions, and checks them in a template.
    jq '{Resources: {Policy: {Type: "AWS::IAM::ManagedPolicy", Properties: {PolicyDocument: .}}}}' \
      "$work/policy.json" >"$work/${policy##*/}"
    cfn-lint "$work/${policy##*/}"
  done
  jq --exit-status --slurp '.[0].Statement == .[1].Statement[:1]' deploy/iam-policy-read-only.json deploy/iam-policy.json \
    >/dev/null || fail "deploy/iam-policy-read-only.json is not the first statement of deploy/iam-policy.json"
}

stage_alerts() {
  promtool check rules deploy/alerts.yaml
  promtool test rules tests/e2e/alerts.test.yaml

  local alert
  for alert in $(alert_names); do
    grep -qx "### $alert" docs/alerts.md || fail "$alert has no entry in docs/alerts.md"
    grep -q "alertname: $alert" tests/e2e/alerts.test.yaml || fail "$alert has no unit test"
  done
}

alert_names() {
  sed -n 's/.*- alert: //p' deploy/alerts.yaml
}

stage_chart() {
  helm lint --strict deploy/chart --set clusterName="$cluster"
  chart_refuses 'name the cluster' --set region=us-west-2
  chart_refuses clustername --set clustername="$cluster"
  chart_refuses interruptionQueue --set clusterName="$cluster" --set interruptionQueue=arn:aws:sqs:us-west-2:1:queue

  local file
  deploy/render "$work"
  for file in mm.yaml restart-rights.yaml alerts.yaml; do
    diff --unified "deploy/$file" "$work/$file" || fail "deploy/$file has drifted from the chart: run deploy/render"
  done

  start_kubernetes
  apply_manifest_as_documented
  install_chart_with_defaults
  upgrade_chart_with_every_option
}

# chart_refuses WORDS-OF-THE-ERROR HELM-OPTION...
chart_refuses() {
  ! helm template deploy/chart "${@:2}" >"$work/refusal" 2>&1 || fail "the chart accepted ${*:2}"
  grep -qF "$1" "$work/refusal" || fail "the chart refused ${*:2} without saying '$1': $(<"$work/refusal")"
}

apply_manifest_as_documented() {
  local line
  line=$(grep '^sed .* kubectl apply -f -$' docs/getting-started.md)
  IMAGE=example.com/mm bash -c "$line --dry-run=server --output json" |
    jq --exit-status '.items[].spec.template.spec.containers[0].image | values | test("^example.com/mm:[0-9.]+$")' \
      >/dev/null || fail "the sed command in docs/getting-started.md does not set the image"
}

install_chart_with_defaults() {
  kubectl create namespace spot
  kubectl label namespace spot pod-security.kubernetes.io/enforce=restricted
  helm install mm deploy/chart --namespace spot --set clusterName="$cluster"
  installed deployment ".spec.template.spec.containers[0].args == [\"--cluster-name=$cluster\"]"

  # No controller makes the pod, so ask whether the strictest Pod Security level would admit it.
  kubectl get deployment minion-manager --namespace spot --output json |
    jq '{apiVersion: "v1", kind: "Pod", metadata: {name: "trial"}, spec: .spec.template.spec}' |
    kubectl create --namespace spot --dry-run=server --filename -

  account_may yes update leases/minion-manager --namespace spot
  account_may no update leases/another --namespace spot
  account_may yes create configmaps --namespace spot
  account_may no create configmaps --namespace kube-system
  account_may yes create pods --subresource eviction --namespace default
  account_may no delete pods --namespace default
  account_may no get secrets --namespace spot
}

upgrade_chart_with_every_option() {
  define_operator_kind ServiceMonitor
  define_operator_kind PrometheusRule
  helm upgrade mm deploy/chart --namespace spot --values tests/e2e/every-option.yaml >/dev/null

  installed deployment '.spec.template.spec.containers[0]
    | .image == "registry.example.com/minion-manager:1.2.3"
      and .args == ["--cluster-name=prod", "--max-surge=25%"]
      and (.env | from_entries | .EVENT_NAMESPACE == "instance-manager" and .RUST_LOG == "debug"
        and .MINION_MANAGER_REGION == "us-gov-west-1" and .MINION_MANAGER_EVENTS_ONLY == "true"
        and .MINION_MANAGER_INTERRUPTION_QUEUE == "https://sqs.example.com/1/q")'
  installed serviceaccount '.metadata.annotations["eks.amazonaws.com/role-arn"] == "arn:aws:iam::111122223333:role/mm"'
  installed servicemonitor '.metadata.labels.release == "prometheus" and .spec.endpoints[0].port == "http"'
  installed prometheusrule '.metadata.labels.release == "prometheus"
    and all(.spec.groups[].rules[]; .annotations.runbook_url == "https://wiki.example.org/spot#" + (.alert | ascii_downcase))'
  jq --raw-output '.spec.groups[].rules[].alert' "$work/prometheusrule.json" | diff <(alert_names) -
  promtool check rules <(jq .spec "$work/prometheusrule.json")
}

# installed KIND JQ-CONDITION
installed() {
  kubectl get "$1" minion-manager --namespace spot --output json >"$work/$1.json"
  jq --exit-status "$2" "$work/$1.json" >/dev/null || fail "the installed $1 fails: $2"
}

# account_may yes|no ARGUMENT-OF-CAN-I...
account_may() {
  [[ $(kubectl auth can-i --as system:serviceaccount:spot:minion-manager "${@:2}") == "$1" ]] ||
    fail "may the service account ${*:2}? Expected $1"
}

# A stand-in for one of the Prometheus Operator's definitions, without its schema.
define_operator_kind() {
  local name=${1,,}s.monitoring.coreos.com
  kubectl create --filename - <<END
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: $name }
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: { kind: $1, plural: ${1,,}s }
  versions:
    - { name: v1, served: true, storage: true, schema: { openAPIV3Schema: { x-kubernetes-preserve-unknown-fields: true, type: object } } }
END
  wait_until "$1 is served" kubectl get "$name"
}
