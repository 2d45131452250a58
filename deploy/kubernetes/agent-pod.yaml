# A coding agent's pod. It needs tollrun in its image and one read-only mount.
# Its namespace must admit a hostPath volume, which the baseline Pod Security level does not.
apiVersion: v1
kind: Pod
metadata:
  name: coding-agent
spec:
  automountServiceAccountToken: false
  containers:
    - name: agent
      image: registry.example/tollrun-workspace:latest
      resources:
        requests: {cpu: 500m, memory: 1Gi}
        limits: {memory: 4Gi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        # The directory, since a restarted daemon makes a new socket. Read-only,
        # so that this pod cannot replace the socket that other pods use.
        - {name: tollrun, mountPath: /run/tollrun, readOnly: true}
  volumes:
    - name: tollrun
      hostPath: {path: /run/tollrun, type: Directory}
