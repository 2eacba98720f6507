gpu: {runtimeClassName: nvidia}
cluster:
  enabled: true
  catalog: {secretName: postgres-app, urlKey: uri}
  storage: {url: s3://example/headcount, region: eu-north-1}
  serviceAccount:
    annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/headcount"}
  cacheLimit: 100GiB
  autoscaling:
    enabled: true
    maxReplicas: 16
    metrics:
      - type: Pods
        pods:
          metric: {name: headcount_events_per_second}
          target: {type: AverageValue, averageValue: 50M}
    behavior: {scaleDown: {stabilizationWindowSeconds: 900}}
  adopt:
    claims: [data-headcount-0, data-headcount-1]
    memory: 32Gi
http: {enabled: true}
extraEnv:
  - {name: PGSSLMODE, value: verify-full}
  - {name: PGSSLROOTCERT, value: /etc/postgres/ca.crt}
extraVolumes: [{name: postgres, configMap: {name: postgres-ca}}]
extraVolumeMounts: [{name: postgres, mountPath: /etc/postgres}]
podAnnotations: {example.com/team: data}
podLabels: {tier: backend}
priorityClassName: high
nodeSelector: {kubernetes.io/arch: amd64}
