# Starts and stops the servers of one stage, all on loopback. Their files and logs go in $work.

cluster=e2e.example.com
servers=()
# Below the range that the kernel gives to outgoing connections.
port=$((20000 + RANDOM % 10000))

# Whatever the caller's environment holds, no stage can reach their cluster or their AWS account.
isolate() {
  unset "${!AWS_@}" "${!MINION_MANAGER_@}" "${!HELM_@}" "${!KUBERNETES_@}"
  export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_REGION=us-west-2 AWS_EC2_METADATA_DISABLED=true
  export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
  export KUBECONFIG=$work/admin.kubeconfig KUBECACHEDIR=$work/kube-cache
  export no_proxy=127.0.0.1,${no_proxy:-} NO_PROXY=127.0.0.1,${NO_PROXY:-}
}

# Moves $port on to one that no socket has.
next_port() {
  while ((++port)) && grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6; do :; done
}

start() {
  "$@" >"$work/${1##*/}.log" 2>&1 &
  servers+=("$!")
}

stop_servers() {
  ((${#servers[@]})) || return 0
  # They hold nothing worth a graceful stop, and an API server whose etcd is gone takes long over one.
  { kill -KILL "${servers[@]}" || true; wait "${servers[@]}" || true; } 2>/dev/null
  servers=()
}

# wait_until WHAT COMMAND...
wait_until() {
  local deadline=$((SECONDS + 120)) server
  until "${@:2}" >"$work/wait.log" 2>&1; do
    for server in "${servers[@]}"; do
      kill -0 "$server" 2>/dev/null || fail "a server exited before $1: $(tail -n 5 "$work"/*.log)"
    done
    ((SECONDS < deadline)) || fail "not within two minutes: $1: $(tail -n 5 "$work/wait.log")"
    sleep 0.3
  done
}

http() {
  curl --silent --show-error --fail-with-body --max-time 30 "$@"
}

# No controllers run, so nothing would make a namespace's service account or lift a new node's not-ready taint.
start_kubernetes() {
  local etcd peer token
  next_port && etcd=http://127.0.0.1:$port
  next_port && peer=http://127.0.0.1:$port
  start etcd --data-dir "$work/etcd" --unsafe-no-fsync --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"

  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$work/tokens.csv"
  openssl genrsa -out "$work/accounts.key" 2048 2>/dev/null
  next_port && api_server=https://127.0.0.1:$port
  start kube-apiserver --etcd-servers "$etcd" --cert-dir "$work" \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" --endpoint-reconciler-type none \
    --service-cluster-ip-range 10.96.0.0/24 --token-auth-file "$work/tokens.csv" --authorization-mode RBAC \
    --service-account-issuer "$api_server" --service-account-key-file "$work/accounts.key" \
    --service-account-signing-key-file "$work/accounts.key" \
    --disable-admission-plugins ServiceAccount,TaintNodesByCondition

  write_kubeconfig admin "$token" default
  wait_until "the API server is ready" kubectl get --raw /readyz
  wait_until "the API server has its namespaces" kubectl get namespace default kube-system
}

# write_kubeconfig NAME TOKEN NAMESPACE
write_kubeconfig() {
  (umask 077 && cat >"$work/$1.kubeconfig") <<END
apiVersion: v1
kind: Config
current-context: e2e
clusters: [{ name: e2e, cluster: { server: "$api_server", certificate-authority: "$work/apiserver.crt" } }]
users: [{ name: $1, user: { token: "$2" } }]
contexts: [{ name: e2e, context: { cluster: e2e, user: $1, namespace: $3 } }]
END
}

# Applies deploy/mm.yaml as a user would, and writes daemon.kubeconfig for its service account.
apply_manifest() {
  local token
  sed "s/<my-cluster-name>/$cluster/" deploy/mm.yaml | kubectl apply --warnings-as-errors --filename - >/dev/null
  token=$(kubectl create token minion-manager --namespace kube-system)
  write_kubeconfig daemon "$token" kube-system
}

start_moto() {
  next_port
  export AWS_ENDPOINT_URL=http://127.0.0.1:$port
  start moto_server --host 127.0.0.1 --port "$port"
  wait_until "moto answers" http "$AWS_ENDPOINT_URL/moto-api/"
}

# call_aws SERVICE ACTION NAME=VALUE...
call_aws() {
  local fields=("Action=$2" "${@:3}") field options=()
  for field in "${fields[@]}"; do options+=(--data-urlencode "$field"); done
  http --aws-sigv4 "aws:amz:$AWS_REGION:$1" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" "${options[@]}" \
    "$AWS_ENDPOINT_URL/"
}
