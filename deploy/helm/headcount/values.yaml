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

# One server's volume, kept when the release is removed. Its size bounds the data: see Sizing in
# docs/operations.md. Kubernetes does not let these change. A cluster has no volume.
storage:
  size: 16Gi
  # Empty: the cluster's default.
  className: ""

cluster:
  # Off: one server with a volume. On: equal servers on PostgreSQL and an object store.
  enabled: false
  # Ignored under autoscaling.
  replicas: 3

  catalog:
    # postgresql://USER@HOST/DB?sslmode=..., without the password.
    url: ""
    # An existing Secret, and its key that holds the password.
    secretName: ""
    passwordKey: password
    # In place of url and passwordKey: its key that holds the whole URL.
    urlKey: ""

  storage:
    # s3://BUCKET/PREFIX, or a directory that all servers share through extraVolumeMounts.
    url: ""
    # For a store other than AWS's, such as http://minio:9000.
    endpoint: ""
    region: ""
    # An existing Secret, and its two keys. Empty: AWS's other sources, such as web identity.
    secretName: ""
    accessKeyIdKey: AWS_ACCESS_KEY_ID
    secretAccessKeyKey: AWS_SECRET_ACCESS_KEY

  serviceAccount:
    # An existing account. Empty: the chart makes one, with these annotations.
    name: ""
    annotations: {}

  # Each server's cache on its node's disk, which it requests as ephemeral storage. 0: none.
  cacheLimit: 8GiB

  # Node labels over whose values the scheduler prefers to spread the servers.
  spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]

  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 8
    # The target, as a share of resources.requests.cpu. 0: scale on `metrics` alone.
    cpuPercent: 70
    # As in a HorizontalPodAutoscaler.
    metrics: []
    behavior: {}

  # A Job that adds stopped servers' volumes to the cluster, after the install or upgrade.
  adopt:
    # One server's claim, or those of all replicas of a 0.1.0 set, such as data-headcount-0.
    claims: []
    # The Job's memory. A store of 0.1.0 must fit in half of it.
    memory: 8Gi
    # Lets the release become a cluster although it has claims that are not named above.
    ignoreOthers: false

kafka:
  # Each is a Deployment that counts one topic into one counter, which must exist. See docs/kafka.md.
  #   - name: visits
  #     counter: visits
  #     brokers: ["kafka-0.kafka:9093"]
  #     topic: page-views
  #     group: headcount-visits      # One for each counter.
  #     args: [--key=user]           # Further flags of `headcount ingest`.
  #     replicas: 1
  #     secretName: kafka-client     # Optional, at /etc/kafka: kafka.properties, and its TLS files.
  #     resources: {}                # In place of those below.
  consumers: []
  # For all consumers, which take none of the servers' resources, labels or placement.
  resources:
    requests:
      cpu: 500m
      memory: 1Gi
    limits:
      memory: 1Gi
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []

# How long a server may take to replay its log, or to load the catalog, before it is restarted.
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
  # Kafka consumers use its first write token.
  secretName: ""

# Allows running without TLS, or with neither tokens nor client certificates.
insecure: false

service:
  type: ClusterIP
  port: 7411
  annotations: {}

# The HTTP API and Prometheus's remote read, with the TLS and tokens of the gRPC port.
http:
  enabled: false
  # On the Service above.
  port: 8411

# Lists of NetworkPolicy peers. The metrics port has no credentials, so it starts closed.
networkPolicy:
  enabled: true
  # Who may reach the gRPC and HTTP ports. The default is the release's namespace.
  clients:
    - podSelector: {}
  # Who else may reach the HTTP port, such as a Prometheus that reads from it.
  httpClients: []
  # Who may reach the metrics port.
  scrapers: []

# Needs the Prometheus Operator, and networkPolicy.scrapers.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

disruptionBudget:
  enabled: true
  # How many servers node drains may stop at once. With one server, calls fail while it moves: 0
  # prevents that, and blocks the drain.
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
# These three also go to the adoption Job.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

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
