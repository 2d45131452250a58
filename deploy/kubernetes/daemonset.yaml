# One daemon on each node. Build deploy/Containerfile, push it, and name it below.
apiVersion: v1
kind: Namespace
metadata:
  name: tollrun
  labels:
    # For hostPID, hostPath and the added capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
# GKE admits a pod of a system priority class only in a namespace with a quota for that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: tollrund
  namespace: tollrun
spec:
  hard:
    pods: 100k # one for each node
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tollrund
  namespace: tollrun
data:
  config.toml: |
    # Nothing needs to be set. After a change, restart the DaemonSet.
    [admission.resources.build]
    # capacity = 2
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tollrund
  namespace: tollrun
  labels:
    app.kubernetes.io/name: tollrund
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: tollrund
  # The default update stops the old pod first, as it must: one daemon holds the node's store.
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tollrund
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9477"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      # Coding agents often get a tainted node pool of their own, and their pods cannot start without the socket's directory.
      tolerations:
        - operator: Exists
      containers:
        - name: tollrund
          image: registry.example/tollrun:latest
          args: [--metrics-addr, ":9477"]
          ports:
            - name: metrics
              containerPort: 9477
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # SYS_ADMIN is for joining the host's cgroup namespace, which
              # Kubernetes itself offers only to privileged containers.
              add: [BPF, PERFMON, KILL, SYS_PTRACE, DAC_OVERRIDE, SYS_ADMIN]
            seccompProfile: {type: RuntimeDefault}
            # The default profiles keep a container from other containers' processes and cgroups.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: socket, mountPath: /run/tollrun}
            - {name: state, mountPath: /var/lib/tollrun}
            - {name: config, mountPath: /etc/tollrun, readOnly: true}
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: socket
          hostPath: {path: /run/tollrun, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/tollrun, type: DirectoryOrCreate}
        - name: config
          configMap: {name: tollrund}
