cluster:
  enabled: true
  catalog:
    url: postgresql://headcount@postgres:5432/headcount
    secretName: headcount-catalog
  storage:
    url: s3://headcount/counts
    endpoint: http://minio:9000
    region: us-east-1
    secretName: headcount-storage
