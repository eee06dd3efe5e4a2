apiVersion: v1
kind: Service
metadata:
  {{- include "minion-manager.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "minion-manager.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 5000
      targetPort: http
