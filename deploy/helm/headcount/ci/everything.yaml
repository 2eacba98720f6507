image:
  repository: example.com/headcount
  pullSecrets: [{name: pull}]
gpu: {runtimeClassName: nvidia}
storage: {size: 100Gi, className: fast}
tls: {secretName: certificate, clientCertificates: true}
tokens: {secretName: access}
service:
  type: LoadBalancer
  port: 443
  annotations: {example.com/internal: "true"}
http: {enabled: true, port: 8443}
networkPolicy:
  clients: [{namespaceSelector: {}}]
  httpClients: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  scrapers: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
serviceMonitor:
  enabled: true
  labels: {release: prometheus}
publish:
  users_by_country: {counters: [visits], by: [country], selection: {lastSeconds: 3600}, top: 20}
log: {format: text, level: warn}
extraArgs: [--audit-cells=4]
podAnnotations: {example.com/team: data}
podLabels: {tier: backend}
priorityClassName: high
nodeSelector: {kubernetes.io/arch: amd64}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: {matchLabels: {app.kubernetes.io/name: headcount}}
