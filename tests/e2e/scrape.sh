# The real daemon, scraped by a real Prometheus.

stage_scrape() {
  [[ -n ${E2E_BINARY:-} ]] || cargo build --locked
  start_kubernetes
  apply_manifest
  start_moto
  create_tagged_group

  local daemon
  next_port && daemon=127.0.0.1:$port
  KUBECONFIG=$work/daemon.kubeconfig POD_NAMESPACE=kube-system POD_NAME=minion-manager-0 \
    start "${E2E_BINARY:-${CARGO_TARGET_DIR:-target}/debug/minion-manager}" \
    --region "$AWS_REGION" --cluster-name "$cluster" --listen "$daemon"
  wait_until "the daemon is ready" http "http://$daemon/readyz"
  http "http://$daemon/healthz" >/dev/null

  start_prometheus "$daemon"
  wait_until "Prometheus has the daemon as leader" has_value 1 'sum(minion_manager_leader)'
  wait_until "Prometheus has the group's instances" has_value 2 'sum(minion_manager_group_instances{group="nodes"})'
  http "http://$daemon/metrics" | tee "$work/metrics.txt" | promtool check metrics

  check_queries
}

create_tagged_group() {
  local image
  image=$(call_aws ec2 DescribeImages Owner.1=amazon | grep -o 'ami-[0-9a-f]\+' | sed -n 1p)
  call_aws ec2 CreateLaunchTemplate LaunchTemplateName=nodes \
    LaunchTemplateData.ImageId="$image" LaunchTemplateData.InstanceType=m5.large >/dev/null
  call_aws autoscaling CreateAutoScalingGroup AutoScalingGroupName=nodes MinSize=1 DesiredCapacity=2 MaxSize=4 \
    LaunchTemplate.LaunchTemplateName=nodes LaunchTemplate.Version=1 AvailabilityZones.member.1="${AWS_REGION}a" \
    Tags.member.1.Key=KubernetesCluster Tags.member.1.Value="$cluster" \
    Tags.member.2.Key=k8s-minion-manager Tags.member.2.Value=use-spot >/dev/null
}

start_prometheus() {
  cat >"$work/prometheus.yaml" <<END
global: { scrape_interval: 1s, evaluation_interval: 1s }
rule_files: ["$PWD/deploy/alerts.yaml"]
scrape_configs: [{ job_name: minion-manager, static_configs: [{ targets: ["$1"] }] }]
END
  next_port && prometheus=http://127.0.0.1:$port
  start prometheus --config.file "$work/prometheus.yaml" --storage.tsdb.path "$work/tsdb" \
    --web.listen-address "127.0.0.1:$port"
}

query() {
  http --data-urlencode "query=$1" "$prometheus/api/v1/query"
}

has_value() {
  query "$2" | jq --exit-status --arg value "$1" '.data.result[0].value[1] == $value'
}

# One a line: the alerts' queries, then the dashboard's with Grafana's variables filled in.
list_queries() {
  http "$prometheus/api/v1/rules" | jq --raw-output '.data.groups[].rules[].query'
  jq --raw-output '
    (.panels[].targets[]?.expr | gsub("\\$group"; ".*") | gsub("\\$__(rate_interval|interval|range)"; "1h")),
    (.templating.list[].query | capture("label_values\\((?<series>.*),").series)' deploy/dashboard.json
}

check_queries() {
  local expression reply name answered=0
  list_queries >"$work/queries"
  while read -r expression; do
    reply=$(query "$expression") || fail "Prometheus refuses $expression: $reply"
    answered=$((answered + $(jq '.data.result | length | if . > 0 then 1 else 0 end' <<<"$reply")))
  done <"$work/queries"
  echo "$(wc -l <"$work/queries") queries ran, and $answered have data"

  # moto has no Pricing API and nothing goes wrong here, so many series are absent. A unit test ties this page to the code.
  for name in $(metric_names) $(reason_names); do
    grep -q "^| \`$name\` |" docs/metrics.md || fail "a query names $name, which docs/metrics.md lacks"
  done
}

metric_names() {
  grep -oP 'minion_manager_\K\w+' "$work/queries" | sed 's/_bucket$//'
}

reason_names() {
  grep -oP 'reason=~?"\K[^"]+' "$work/queries" | tr '|' ' '
}
