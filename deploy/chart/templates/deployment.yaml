apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "minion-manager.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "minion-manager.selector" . | nindent 6 }}
  # Each replica needs a node of its own, and a small cluster has none for a third.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      labels:
        {{- include "minion-manager.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: minion-manager
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      # The Service would add MINION_MANAGER_* variables, and that prefix is for flags.
      enableServiceLinks: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: minion-manager
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - {{ required "name the cluster: --set clusterName=NAME" .Values.clusterName | printf "--cluster-name=%s" | quote }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: EVENT_NAMESPACE
              value: {{ .Values.eventNamespace | quote }}
            {{- with .Values.pricingRegion }}
            - name: MINION_MANAGER_PRICING_REGION
              value: {{ . | quote }}
            {{- end }}
            {{- with .Values.awsCallsPerSecond }}
            - name: MINION_MANAGER_AWS_CALLS_PER_SECOND
              value: {{ . | quote }}
            {{- end }}
            {{- with .Values.commitments }}
            - name: MINION_MANAGER_COMMITMENTS
              value: {{ . | quote }}
            {{- end }}
            {{- with .Values.commitmentShare }}
            - name: MINION_MANAGER_COMMITMENT_SHARE
              value: {{ . | quote }}
            {{- end }}
            {{- with .Values.commitmentRefreshInterval }}
            - name: MINION_MANAGER_COMMITMENT_REFRESH_INTERVAL
              value: {{ . | quote }}
            {{- end }}
            {{- with .Values.onDemandFloor }}
            - name: MINION_MANAGER_ON_DEMAND_FLOOR
              value: {{ . | quote }}
            {{- end }}
            {{- with .Values.ledgerInterval }}
            - name: MINION_MANAGER_LEDGER_INTERVAL
              value: {{ . | quote }}
            {{- end }}
            {{- with .Values.region }}
            - name: MINION_MANAGER_REGION
              value: {{ . | quote }}
            {{- end }}
            {{- with .Values.interruptionQueue }}
            - name: MINION_MANAGER_INTERRUPTION_QUEUE
              value: {{ . | quote }}
            {{- end }}
            {{- with .Values.window }}
            - name: MINION_MANAGER_WINDOW
              value: {{ . | quote }}
            {{- end }}
            {{- if .Values.autoTypes }}
            - name: MINION_MANAGER_AUTO_TYPES
              value: "true"
            {{- end }}
            {{- with .Values.excludeTypes }}
            - name: MINION_MANAGER_EXCLUDE_TYPES
              value: {{ join " " . | quote }}
            {{- end }}
            {{- if .Values.eventsOnly }}
            - name: MINION_MANAGER_EVENTS_ONLY
              value: "true"
            {{- end }}
            {{- with .Values.workloadTimeout }}
            - name: MINION_MANAGER_WORKLOAD_TIMEOUT
              value: {{ . | quote }}
            {{- end }}
            {{- with .Values.jobWait }}
            - name: MINION_MANAGER_JOB_WAIT
              value: {{ . | quote }}
            {{- end }}
            {{- if .Values.restartSingleReplicas }}
            - name: MINION_MANAGER_RESTART_SINGLE_REPLICAS
              value: "true"
            {{- end }}
            {{- if .Values.labelNodes }}
            - name: MINION_MANAGER_LABEL_NODES
              value: "true"
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 5000
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      nodeSelector:
        {{- merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 8 }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "minion-manager.selector" . | nindent 18 }}
        {{- with .Values.nodeAffinity }}
        nodeAffinity:
          {{- toYaml . | nindent 10 }}
        {{- end }}
