# A scheduler with all the usual hard rules, whose choice among the nodes that pass them a pod's preferred affinity decides.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: { kubeconfig: KUBECONFIG, qps: 1000, burst: 1000 }
leaderElection: { leaderElect: false }
profiles:
  - plugins:
      score:
        disabled: [{ name: "*" }]
        enabled: [{ name: NodeAffinity }]
