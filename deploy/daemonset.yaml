# One daemon on each node. To ask one: kubectl -n iolens exec POD -- iolens explain
apiVersion: v1
kind: Namespace
metadata:
  name: iolens
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: iolens
  namespace: iolens
data:
  iolensd.toml: |
    http = "0.0.0.0:7401"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: iolensd
  namespace: iolens
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: iolensd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: iolensd
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7401"
    spec:
      hostPID: true # for other processes' mappings and binaries
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - operator: Exists
      containers:
        - name: iolensd
          image: iolens:0.1.0 # as you tagged deploy/Containerfile's
          args: ["--host-name", "$(NODE_NAME)"]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 7401
          readinessProbe:
            httpGet:
              path: /metrics
              port: metrics
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
            limits:
              cpu: 500m
              memory: 1Gi
          securityContext:
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYSLOG, SYS_PTRACE, DAC_READ_SEARCH]
            # The runtimes' default profiles refuse to read other containers' processes.
            appArmorProfile:
              type: Unconfined
            seccompProfile:
              type: Unconfined
          volumeMounts:
            - { name: config, mountPath: /etc/iolens, readOnly: true }
            - { name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true }
            - { name: history, mountPath: /var/lib/iolens }
            - { name: socket, mountPath: /run/iolens }
      volumes:
        - { name: config, configMap: { name: iolens } }
        - { name: cgroups, hostPath: { path: /sys/fs/cgroup } }
        - { name: history, hostPath: { path: /var/lib/iolens, type: DirectoryOrCreate } }
        - { name: socket, emptyDir: {} }
