# Chart values that leave no template branch unrendered.
clusterName: prod
region: us-gov-west-1
interruptionQueue: https://sqs.example.com/1/q
eventsOnly: true
window: Mon-Fri 22:00-06:00 Europe/Berlin
pricingRegion: eu-central-1
autoTypes: true
excludeTypes: [m5a.large, "m7*"]
eventNamespace: instance-manager
workloadTimeout: 20m
jobWait: 1h
restartSingleReplicas: true
labelNodes: true
extraArgs: [--max-surge=25%]
extraEnv: [{ name: RUST_LOG, value: debug }]
commitments: use
commitmentShare: 50%
commitmentRefreshInterval: 30m
onDemandFloor: 12.5
ledgerInterval: 5m
image: { repository: registry.example.com/minion-manager, tag: 1.2.3 }
imagePullSecrets: [{ name: registry }]
serviceAccount:
  annotations: { eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/mm" }
podAnnotations: { prometheus.io/scrape: "true" }
nodeSelector: { pool: system }
serviceMonitor: { enabled: true, labels: { release: prometheus } }
prometheusRule: { enabled: true, runbookUrl: "https://wiki.example.org/spot", labels: { release: prometheus } }
