{{- if .Values.restartSingleReplicas }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: minion-manager-restarts
  labels:
    {{- include "minion-manager.labels" . | nindent 4 }}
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
    {{- include "minion-manager.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: minion-manager-restarts
subjects:
  {{- include "minion-manager.subjects" . | nindent 2 }}
{{- end }}
