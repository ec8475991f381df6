# One daemon on each node, for Kubernetes 1.28 and later. docs/kubernetes.md says how to ask them.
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
        # The runtimes' default profile refuses to read other containers' processes. The field that
        # replaces this is unknown before 1.30.
        container.apparmor.security.beta.kubernetes.io/iolensd: unconfined
    spec:
      hostPID: true # for other processes' mappings and binaries
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: iolensd
          image: localhost/iolens:0.1.0 # of scripts/image, or where you pushed that
          args: ["--host-name", "$(NODE_NAME)"]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 7401
          # It answers once its programs are loaded, and for as long as no drain is stuck.
          startupProbe:
            httpGet: { path: /metrics, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /metrics, port: metrics }
            timeoutSeconds: 10
          livenessProbe:
            httpGet: { path: /metrics, port: metrics }
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests:
              cpu: 20m
              memory: 192Mi
            limits:
              cpu: 500m
              memory: 1Gi
          securityContext:
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Only Linux 5.10 needs SYS_RESOURCE, to lift the limit on locked memory.
              add: [SYS_ADMIN, SYSLOG, SYS_PTRACE, DAC_READ_SEARCH, SYS_RESOURCE]
            seLinuxOptions:
              type: spc_t
            seccompProfile:
              type: Unconfined
          volumeMounts:
            - { name: config, mountPath: /etc/iolens, readOnly: true }
            - { name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true }
            - { name: pod-names, mountPath: /var/log/pods, readOnly: true }
            - { name: temporary, mountPath: /tmp }
            - { name: history, mountPath: /var/lib/iolens }
            - { name: socket, mountPath: /run/iolens }
      volumes:
        - { name: config, configMap: { name: iolens } }
        - { name: cgroups, hostPath: { path: /sys/fs/cgroup } }
        - { name: pod-names, hostPath: { path: /var/log/pods } }
        - { name: temporary, emptyDir: {} }
        - { name: history, hostPath: { path: /var/lib/iolens, type: DirectoryOrCreate } }
        - { name: socket, emptyDir: {} }
