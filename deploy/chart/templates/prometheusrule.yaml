{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "minion-manager.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "alerts.yaml" | replace "https://example.com/minion-manager/docs/alerts.md" .Values.prometheusRule.runbookUrl | trim | nindent 2 }}
{{- end }}
