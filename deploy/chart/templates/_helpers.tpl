{{/* Names do not follow the release: a cluster runs one minion-manager, and the Deployment replaces upstream's. */}}
{{- define "minion-manager.clusterMetadata" -}}
name: minion-manager
labels:
  {{- include "minion-manager.labels" . | nindent 2 }}
{{- end }}

{{- define "minion-manager.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "minion-manager.clusterMetadata" . }}
{{- end }}

{{- define "minion-manager.selector" -}}
app: minion-manager
{{- end }}

{{- define "minion-manager.labels" -}}
{{ include "minion-manager.selector" . }}
app.kubernetes.io/name: minion-manager
{{- end }}

{{- define "minion-manager.subjects" -}}
- kind: ServiceAccount
  name: minion-manager
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
