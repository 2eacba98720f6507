kafka:
  consumers:
    - name: visits
      counter: visits
      brokers: ["kafka-0.kafka:9093", "kafka-1.kafka:9093"]
      topic: page-views
      group: headcount-visits
      replicas: 3
      args: [--key=user, --label=country=geo.country, --bad-rows=/dev/stdout]
      secretName: kafka-client
    - name: orders
      counter: orders
      brokers: ["kafka-0.kafka:9092"]
      topic: orders
      group: headcount-orders
      args: [--key, customer, --value, total]
      resources:
        requests: {cpu: 100m, memory: 256Mi}
  podAnnotations: {example.com/team: data}
  podLabels: {tier: ingest}
  nodeSelector: {kubernetes.io/arch: amd64}
  tolerations: [{key: dedicated, operator: Exists}]
networkPolicy:
  scrapers: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
serviceMonitor: {enabled: true}
