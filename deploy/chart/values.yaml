# Required. The name in the groups' cluster tag: KubernetesCluster, kubernetes.io/cluster/NAME, eks:cluster-name or
# alpha.eksctl.io/cluster-name.
clusterName: ""

# Empty: AWS_REGION, which IRSA and Pod Identity set, or else the rest of the AWS SDK's standard chain.
region: ""

# The region whose Pricing API is asked: us-east-1, eu-central-1 or ap-south-1. Empty: the nearest.
pricingRegion: ""

# The most calls a second to Auto Scaling and EC2, whose allowance cluster-autoscaler shares. Empty: 20.
awsCallsPerSecond: null

# The QueueUrl output of deploy/interruption-queue.yaml. Empty: spot warnings are not read.
interruptionQueue: ""

# Send recommendation events and change nothing.
eventsOnly: false

# When voluntary replacements may start, such as "Mon-Fri 22:00-06:00 Europe/Berlin". Empty: always.
window: ""

# Give stand-in types to every use-spot group that has no instance-types tag.
autoTypes: false

# Types, families or patterns that are never stand-ins, such as [m5a.large, m6a, "m7*"].
excludeTypes: []

# Where the recommendation events go.
eventNamespace: default

# How long the pods that replace evicted ones may take to become Ready before a Warning is sent. Empty: 10m.
workloadTimeout: ""

# How long the pods of Jobs may keep a node that is due to be replaced. Empty: 6h.
jobWait: ""

# Move a Deployment of one replica by a rolling restart, so that it stays up. This grants the right to patch Deployments.
restartSingleReplicas: false

# Label the nodes of tagged groups k8s-minion-manager/market=spot or on-demand.
labelNodes: false

# More flags, such as --max-surge=25% or --log-format=json. `minion-manager run --help` lists them.
extraArgs: []

# More environment variables, as in a container's `env`. Each flag is one, such as MINION_MANAGER_IGNORE_PRICES.
extraEnv: []

# Reserved Instances and Savings Plans, which spot does not use: "off", warn or use. Empty: warn.
commitments: ""

# The most that this cluster may use of each commitment, such as 50%. Empty: 100%.
commitmentShare: ""

# How often commitments are read. Empty: 1h.
commitmentRefreshInterval: ""

# Keep nodes worth this many dollars an hour, at list prices, on on-demand. Empty: none.
onDemandFloor: ""

# How often the ledger that `minion-manager savings` reads is written. Empty: 10m.
ledgerInterval: ""

# No registry holds the bare name "minion-manager": build the Dockerfile, push it to a registry of yours, and name that.
image:
  repository: minion-manager
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

imagePullSecrets: []

serviceAccount:
  # For IRSA: eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/minion-manager
  annotations: {}

# One leads and the other stands by, each on a node of its own. A cluster of one node needs 1.
replicas: 2

resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 256Mi

podAnnotations: {}

priorityClassName: system-cluster-critical

nodeSelector: {}

tolerations:
  - key: node-role.kubernetes.io/control-plane
    operator: Exists
    effect: NoSchedule
  - key: node-role.kubernetes.io/master
    operator: Exists
    effect: NoSchedule
  - key: CriticalAddonsOnly
    operator: Exists

# Control-plane nodes first, then nodes that no installer labels as spot, so that the daemon outlives a spot shortage.
nodeAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      preference:
        matchExpressions:
          - key: node-role.kubernetes.io/control-plane
            operator: Exists
    - weight: 50
      preference:
        matchExpressions:
          - key: eks.amazonaws.com/capacityType
            operator: NotIn
            values: [SPOT]
          - key: karpenter.sh/capacity-type
            operator: NotIn
            values: [spot]
          - key: node.kubernetes.io/lifecycle
            operator: NotIn
            values: [spot]
          - key: node-lifecycle
            operator: NotIn
            values: [spot]
          - key: node-role.kubernetes.io/spot-worker
            operator: DoesNotExist

podDisruptionBudget:
  enabled: true

# These two need the Prometheus Operator. `labels` are for its selectors, such as release: kube-prometheus-stack.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  # Where those on call can read docs/alerts.md. Each alert links to its own section of that page.
  runbookUrl: https://example.com/minion-manager/docs/alerts.md
