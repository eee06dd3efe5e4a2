# What --restart-single-replicas needs beside mm.yaml. Whoever may patch a Deployment can change what it runs.
# Written by deploy/render: in this repository, edit deploy/chart instead.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: minion-manager-restarts
  labels:
    app: minion-manager
    app.kubernetes.io/name: minion-manager
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: minion-manager-restarts
  labels:
    app: minion-manager
    app.kubernetes.io/name: minion-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: minion-manager-restarts
subjects:
  - kind: ServiceAccount
    name: minion-manager
    namespace: "kube-system"
