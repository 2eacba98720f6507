image:
  # Build the Dockerfile and push it where the cluster can pull it.
  repository: headcount
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

gpu:
  # On: the server takes a GPU, and fails to start if it cannot use it. Off: the CPU back end.
  enabled: true
  resource: nvidia.com/gpu
  # For clusters where the NVIDIA runtime is not the default.
  runtimeClassName: ""

# For hot tables, the cache, buffers and queries. Empty: a share of the GPU's memory, or of
# resources.limits.memory on the CPU. On the CPU, raise resources with it.
memoryLimit: 4GiB

resources:
  requests:
    cpu: 2
    memory: 6Gi
  limits:
    memory: 6Gi

# The server's volume, kept when the release is removed. Its size bounds the data: see Sizing in
# docs/operations.md. Kubernetes does not let these change.
storage:
  size: 16Gi
  # Empty: the cluster's default.
  className: ""

# How long the server may take to replay its log before it is restarted.
recoverySeconds: 600

tls:
  enabled: true
  # Holds tls.crt, tls.key and ca.crt. Empty: NAME-tls, where NAME is the client Service's.
  secretName: ""
  # The name in the certificate that `helm test` verifies. Empty: NAME.NAMESPACE.svc.
  serverName: ""
  # Admit only clients with a certificate signed by ca.crt.
  clientCertificates: false

tokens:
  enabled: true
  # Holds `tokens`: lines of "ROLE TOKEN", one of them admin. Empty: NAME-tokens.
  secretName: ""

# Allows running without TLS, or with neither tokens nor client certificates.
insecure: false

service:
  type: ClusterIP
  port: 7411
  annotations: {}

# Lists of NetworkPolicy peers. The metrics port has no credentials, so it starts closed.
networkPolicy:
  enabled: true
  # Who may reach the gRPC port. The default is the release's namespace.
  clients:
    - podSelector: {}
  # Who may reach the metrics port.
  scrapers: []

# Needs the Prometheus Operator, and networkPolicy.scrapers.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

disruptionBudget:
  enabled: true
  # Calls fail while the server moves to another node. 0 prevents that, and blocks node drains.
  maxUnavailable: 1

# Counts to export as metrics: a name, and a CountRequest in Protobuf's JSON form.
#   users_by_country: {counters: [visits], by: [country], selection: {lastSeconds: 3600}, top: 20}
publish: {}

log:
  format: json
  level: info

# "[::]" in an IPv6 cluster.
listenHost: 0.0.0.0

extraArgs: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 7411
  runAsGroup: 7411
  fsGroup: 7411
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
