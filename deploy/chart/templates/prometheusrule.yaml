{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "minion-manager.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- /* `helm upgrade --reuse-values` from 0.1 has no runbookUrl. */}}
  {{- $placeholder := "https://example.com/minion-manager/docs/alerts.md" }}
  {{- .Files.Get "alerts.yaml" | replace $placeholder (.Values.prometheusRule.runbookUrl | default $placeholder) | trim | nindent 2 }}
{{- end }}
