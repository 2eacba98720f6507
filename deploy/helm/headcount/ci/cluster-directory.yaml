gpu: {enabled: false}
tls: {enabled: false}
tokens: {enabled: false}
insecure: true
cluster:
  enabled: true
  catalog: {url: "postgresql://headcount@postgres/headcount"}
  storage: {url: /shared/headcount}
  serviceAccount: {name: default}
  cacheLimit: 0
  spreadOver: []
extraVolumes: [{name: shared, persistentVolumeClaim: {claimName: shared}}]
extraVolumeMounts: [{name: shared, mountPath: /shared}]
