# Put in your cluster's name, and the image that you built from the Dockerfile and pushed. Then kubectl apply.
# Written by deploy/render: in this repository, edit deploy/chart instead.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "kube-system"
  name: minion-manager
  labels:
    app: minion-manager
    app.kubernetes.io/name: minion-manager
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: minion-manager
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "kube-system"
  name: minion-manager
  labels:
    app: minion-manager
    app.kubernetes.io/name: minion-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: minion-manager
  labels:
    app: minion-manager
    app.kubernetes.io/name: minion-manager
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
  # How many replicas a workload wants.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get]
  # Whether a load balancer may send traffic to nodes, and which namespaces a pod's affinity selects.
  - apiGroups: [""]
    resources: [services, namespaces]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: minion-manager
  labels:
    app: minion-manager
    app.kubernetes.io/name: minion-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: minion-manager
subjects:
  - kind: ServiceAccount
    name: minion-manager
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "kube-system"
  name: minion-manager
  labels:
    app: minion-manager
    app.kubernetes.io/name: minion-manager
rules:
  # One record a group, so their names are not known in advance.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, update, delete]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [minion-manager]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "kube-system"
  name: minion-manager
  labels:
    app: minion-manager
    app.kubernetes.io/name: minion-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: minion-manager
subjects:
  - kind: ServiceAccount
    name: minion-manager
    namespace: "kube-system"
---
apiVersion: v1
kind: Service
metadata:
  namespace: "kube-system"
  name: minion-manager
  labels:
    app: minion-manager
    app.kubernetes.io/name: minion-manager
spec:
  selector:
    app: minion-manager
  ports:
    - name: http
      port: 5000
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "kube-system"
  name: minion-manager
  labels:
    app: minion-manager
    app.kubernetes.io/name: minion-manager
spec:
  replicas: 2
  selector:
    matchLabels:
      app: minion-manager
  # Each replica needs a node of its own, and a small cluster has none for a third.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app: minion-manager
        app.kubernetes.io/name: minion-manager
    spec:
      serviceAccountName: minion-manager
      priorityClassName: "system-cluster-critical"
      # The Service would add MINION_MANAGER_* variables, and that prefix is for flags.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: minion-manager
          image: "minion-manager:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - "--cluster-name=<my-cluster-name>"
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
              value: "default"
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
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
        - key: CriticalAddonsOnly
          operator: Exists
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: minion-manager
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - preference:
              matchExpressions:
              - key: node-role.kubernetes.io/control-plane
                operator: Exists
            weight: 100
          - preference:
              matchExpressions:
              - key: eks.amazonaws.com/capacityType
                operator: NotIn
                values:
                - SPOT
              - key: karpenter.sh/capacity-type
                operator: NotIn
                values:
                - spot
              - key: node.kubernetes.io/lifecycle
                operator: NotIn
                values:
                - spot
              - key: node-lifecycle
                operator: NotIn
                values:
                - spot
              - key: node-role.kubernetes.io/spot-worker
                operator: DoesNotExist
            weight: 50
