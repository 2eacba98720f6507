# docs/operations.md says more about each alert, docs/metrics.md about those of a cluster, and
# docs/kafka.md about those of Kafka consumers.
# alerts_test.yaml has a quiet and a firing case.
groups:
  - name: headcount
    rules:
      - alert: HeadcountDown
        expr: up{job="headcount"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          advice: Read its log. The ports stay closed until recovery has ended.

      - alert: HeadcountNotScraped
        expr: absent(up{job="headcount"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no Headcount server.
          advice: Check that the pod is scheduled and that the scrape job is named headcount.

      - alert: HeadcountDiskFailing
        expr: headcount_disk_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its disk and refuses writes."
          advice: Free or enlarge the volume. Writes resume without a restart.

      - alert: HeadcountDiskNearlyFull
        expr: headcount_disk_free_bytes / headcount_disk_capacity_bytes < 0.15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk free."
          advice: Enlarge the volume or keep less. Compaction needs room too.

      - alert: HeadcountDiskFillingUp
        expr: predict_linear(headcount_disk_free_bytes[6h], 86400) < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} will be full within a day."
          advice: Find the growing counter with `headcount list`; limit it or enlarge the volume.

      - alert: HeadcountOutOfMemory
        expr: rate(headcount_refused_batches_total{reason="memory"}[5m]) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses batches at a memory or disk limit."
          advice: Raise the server's or the counter's limit, shorten retention or delete cells.

      - alert: HeadcountMemoryNearlyFull
        expr: headcount_state_bytes / headcount_state_limit_bytes > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used {{ $value | humanizePercentage }} of its room."
          advice: Look for failing flushes. Under --in-memory, raise the limit or keep less.

      - alert: HeadcountRewritesFailing
        expr: rate(headcount_rewrite_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} keeps failing on {{ $labels.instance }}."
          advice: Read the log for a full disk, a lack of memory or a damaged file.

      - alert: HeadcountIngestStalled
        expr: rate(headcount_ingest_stalled_seconds_total[5m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Ingest on {{ $labels.instance }} mostly waits for flushes and compactions."
          advice: Use a faster disk, or raise the server's or the counter's memory limit.

      # A counter that takes batches is compacted later, so some debt is normal.
      # Every server of a cluster reports the same debt and segments, so these two fire once for all.
      - alert: HeadcountCompactionBehind
        expr: >-
          max without (instance, pod)
          (headcount_compaction_debt_bytes / headcount_memory_limit_bytes) > 4
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Compaction is far behind.
          advice: Run `headcount compact` on the counters with the most segments.

      - alert: HeadcountManySegments
        expr: >-
          max without (instance, pod)
          (headcount_segments / clamp_min(headcount_counters, 1)) > 10000
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Counters average over 10,000 segments.
          advice: Run `headcount compact` on those with the most, or keep fewer days.

      # The floor of 100 lookups a second keeps a few cold queries from firing it.
      - alert: HeadcountCacheMissing
        expr: >-
          sum without (result) (rate(headcount_cache_lookups_total{result="miss"}[15m]))
          / clamp_min(sum without (result) (rate(headcount_cache_lookups_total[15m])), 100) > 0.5
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Most lookups miss the cache of {{ $labels.instance }}."
          advice: Raise the server's or the counter's memory limit, or narrow the queries.

      - alert: HeadcountRestarting
        expr: resets(headcount_events_total[1h]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} restarted {{ $value }} times in an hour."
          advice: Look for a CUDA fault in the last run's log, or an out-of-memory kill.

      - alert: HeadcountRefusingBatches
        expr: rate(headcount_refused_batches_total{reason!="memory"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing batches ({{ $labels.reason }})."
          advice: Read the producer's errors. Each refusal names its cause.

      - alert: HeadcountSkippingRows
        expr: rate(headcount_skipped_rows_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps skipping {{ $labels.reason }} rows."
          advice: Check the producer's clock and time unit, and its lag against the retention.

      - alert: HeadcountCallsFailing
        expr: >-
          sum without (code) (rate(headcount_rpc_duration_seconds_count{
            code=~"UNAVAILABLE|DEADLINE_EXCEEDED|INTERNAL|DATA_LOSS|UNKNOWN"}[5m]))
          / sum without (code) (rate(headcount_rpc_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of {{ $labels.method }} calls fail on {{ $labels.instance }}."
          advice: Look for a failing disk or a cluster's problem, then read the log.

      - alert: HeadcountIngestSlow
        expr: >-
          rate(headcount_stage_duration_seconds_sum[5m])
          / rate(headcount_stage_duration_seconds_count[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.stage }} stage averages over a second on {{ $labels.instance }}."
          advice: For commit, check the disk, or PostgreSQL and the store. Else look for heavy queries.

      # The sample may be one cell, measured again and again, so its error need not average out.
      # One cell is 2 standard errors off 5% of the time, and 4 off less than once in 10,000.
      - alert: HeadcountErrorAboveTheory
        expr: >-
          sqrt(rate(headcount_relative_error_squared_total[1h])
          / rate(headcount_expected_relative_error_squared_total[1h])) > 4
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Audited counts on {{ $labels.instance }} are off by over 4 standard errors."
          advice: Distrust large counts, check the GPU for memory errors and report a bug.

      - alert: HeadcountPublishedQueryFailing
        expr: headcount_published_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The published query {{ $labels.query }} fails on {{ $labels.instance }}."
          advice: Alerts that use it are blind. Run it with `headcount count` to see the error.

      # The wait is longer than the range, so that one mistyped query does not fire it.
      - alert: HeadcountRemoteReadsFailing
        expr: rate(headcount_rpc_duration_seconds_count{method="RemoteRead", code!="OK"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Remote reads keep failing on {{ $labels.instance }} ({{ $labels.code }})."
          advice: Graphs that use them are empty, and alerts blind. The server's log says why.

  - name: headcount-cluster
    rules:
      - alert: HeadcountCatalogUnreachable
        expr: headcount_cluster_problem{cause="catalog_unreachable"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach PostgreSQL."
          advice: Its /readyz gives the reason. Calls resume without a restart.

      - alert: HeadcountStorageUnreachable
        expr: headcount_cluster_problem{cause="storage_unreachable"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the object store."
          advice: Its /readyz gives the reason. Check the store and the credentials.

      - alert: HeadcountWrongCatalog
        expr: headcount_cluster_problem{cause="wrong_catalog"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses every call, since it cannot trust its catalog."
          advice: Read its log for another id, lost commits or a later format. Mend that, then restart it.

      - alert: HeadcountWrongStorage
        expr: headcount_cluster_problem{cause="wrong_storage"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses every call, since store and catalog disagree."
          advice: Delete nothing. Look for a wrong bucket or prefix, or a catalog that was restored.

      - alert: HeadcountMissingFile
        expr: max without (instance, pod) (headcount_cluster_problem{cause="missing_file"}) == 1
        labels: {severity: critical}
        annotations:
          summary: A live segment's file is gone from the object store.
          advice: The log names it. Put it back, and look for a lifecycle rule that deletes objects.

      # One is due by 20,000 commits.
      - alert: HeadcountCheckpointBehind
        expr: max without (instance, pod) (headcount_catalog_commits_since_checkpoint) > 40000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The catalog has gone over 40,000 commits without a checkpoint.
          advice: Read the servers' logs. The catalog grows meanwhile, and servers start more slowly.

      # Some refusals are normal. The floor of one change a second keeps an idle server quiet.
      - alert: HeadcountCommitsContended
        expr: >-
          sum without (outcome) (rate(headcount_catalog_changes_total{outcome="refused"}[5m]))
          / clamp_min(sum without (outcome) (rate(headcount_catalog_changes_total[5m])), 1) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 90% of the changes of {{ $labels.instance }} are refused and redone."
          advice: Look for a producer or a merge that runs twice, and at the latency to PostgreSQL.

  - name: headcount-kafka
    rules:
      # A consumer that stops at an error and is restarted answers now and then. `and up` leaves out
      # those that were removed.
      - alert: HeadcountKafkaConsumerDown
        expr: (avg_over_time(up{job="headcount-kafka"}[10m]) and up) < 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The Kafka consumer {{ $labels.instance }} is down or keeps stopping."
          advice: The end of its log gives the cause and the way on.

      # The lag grows, and is more than a minute of reading. That suits a topic of any rate.
      - alert: HeadcountKafkaLagGrowing
        expr: >-
          sum without (instance, pod, partition) (deriv(headcount_kafka_lag[10m]))
          * (sum without (instance, pod, partition) (headcount_kafka_lag) > bool
          60 * sum without (instance, pod, outcome) (rate(headcount_kafka_messages_total[10m]))) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.counter }} falls further behind the topic {{ $labels.topic }}."
          advice: Add consumers if each fills a core. Otherwise look at the server's ingest.

      - alert: HeadcountKafkaBadMessages
        expr: >-
          sum without (instance, pod, outcome)
          (rate(headcount_kafka_messages_total{outcome="bad"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.counter }} keeps missing bad messages of {{ $labels.topic }}."
          advice: The consumers' logs and --bad-rows say what is wrong with them.

      - alert: HeadcountKafkaErrors
        expr: rate(headcount_kafka_errors_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps getting errors from Kafka."
          advice: Read its log. Check the brokers, its credentials and its access to the topic.

      - alert: HeadcountKafkaOffsetsLost
        expr: headcount_kafka_lost_offsets_total > 0
        labels: {severity: warning}
        annotations:
          summary: "Kafka dropped offsets of {{ $labels.topic }} before they were counted."
          advice: Counts of that time are too low. Restart the consumer without --accept-gap.
