# In each test, server a is healthy or just short of the threshold, and server b must fire.
# Where an alert is about a whole cluster, a and b are jobs of two servers each.
# Series have one sample a minute.
rule_files: [alerts.yaml]
tests:
  - name: HeadcountDown
    interval: 1m
    input_series:
      - {series: 'up{job="headcount",instance="a"}', values: 1 0x2 1x10}
      - {series: 'up{job="headcount",instance="b"}', values: 1 0x10}
      - {series: 'up{job="other",instance="c"}', values: 0x10}
    alert_rule_test:
      - {alertname: HeadcountDown, eval_time: 4m, exp_alerts: []}
      - alertname: HeadcountDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b, job: headcount}
            exp_annotations:
              summary: b does not answer.
              advice: Read its log. The ports stay closed until recovery has ended.

  - name: HeadcountNotScraped
    interval: 1m
    input_series:
      - {series: 'up{job="headcount",instance="b"}', values: 1x15 stale}
      - {series: 'up{job="other",instance="c"}', values: 1x30}
    alert_rule_test:
      - {alertname: HeadcountNotScraped, eval_time: 15m, exp_alerts: []}
      - alertname: HeadcountNotScraped
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical, job: headcount}
            exp_annotations:
              summary: Prometheus knows of no Headcount server.
              advice: Check that the pod is scheduled and that the scrape job is named headcount.

  - name: HeadcountDiskFailing
    interval: 1m
    input_series:
      - {series: 'headcount_disk_failing{instance="a"}', values: 0 1 0x5}
      - {series: 'headcount_disk_failing{instance="b"}', values: 0 1x5}
    alert_rule_test:
      - {alertname: HeadcountDiskFailing, eval_time: 1m, exp_alerts: []}
      - alertname: HeadcountDiskFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b}
            exp_annotations:
              summary: b cannot write to its disk and refuses writes.
              advice: Free or enlarge the volume. Writes resume without a restart.

  - name: HeadcountDiskNearlyFull
    interval: 1m
    input_series:
      - {series: 'headcount_disk_free_bytes{instance="a"}', values: 16x20}
      - {series: 'headcount_disk_capacity_bytes{instance="a"}', values: 100x20}
      - {series: 'headcount_disk_free_bytes{instance="b"}', values: 14x20}
      - {series: 'headcount_disk_capacity_bytes{instance="b"}', values: 100x20}
    alert_rule_test:
      - {alertname: HeadcountDiskNearlyFull, eval_time: 14m, exp_alerts: []}
      - alertname: HeadcountDiskNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: b has 14% of its disk free.
              advice: Enlarge the volume or keep less. Compaction needs room too.

  - name: HeadcountDiskFillingUp
    interval: 1m
    input_series:
      - {series: 'headcount_disk_free_bytes{instance="a"}', values: 1600-1x70}
      - {series: 'headcount_disk_free_bytes{instance="b"}', values: 1400-1x70}
    alert_rule_test:
      - {alertname: HeadcountDiskFillingUp, eval_time: 59m, exp_alerts: []}
      - alertname: HeadcountDiskFillingUp
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: The disk of b will be full within a day.
              advice: Find the growing counter with `headcount list`; limit it or enlarge the volume.

  - name: HeadcountOutOfMemory
    interval: 1m
    input_series:
      - {series: 'headcount_refused_batches_total{instance="a",reason="memory"}', values: 7x10}
      - {series: 'headcount_refused_batches_total{instance="a",reason="invalid"}', values: 0+1x10}
      - {series: 'headcount_refused_batches_total{instance="b",reason="memory"}', values: 0x4 1x5}
    alert_rule_test:
      - {alertname: HeadcountOutOfMemory, eval_time: 4m, exp_alerts: []}
      - alertname: HeadcountOutOfMemory
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b, reason: memory}
            exp_annotations:
              summary: b refuses batches at a memory or disk limit.
              advice: Raise the server's or the counter's limit, shorten retention or delete cells.

  - name: HeadcountMemoryNearlyFull
    interval: 1m
    input_series:
      - {series: 'headcount_state_bytes{instance="a"}', values: 84x20}
      - {series: 'headcount_state_limit_bytes{instance="a"}', values: 100x20}
      - {series: 'headcount_state_bytes{instance="b"}', values: 90x20}
      - {series: 'headcount_state_limit_bytes{instance="b"}', values: 100x20}
    alert_rule_test:
      - {alertname: HeadcountMemoryNearlyFull, eval_time: 14m, exp_alerts: []}
      - alertname: HeadcountMemoryNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: b has used 90% of its room.
              advice: Look for failing flushes. Under --in-memory, raise the limit or keep less.

  - name: HeadcountRewritesFailing
    interval: 1m
    input_series:
      - {series: 'headcount_rewrite_failures_total{instance="a",kind="flush"}', values: 0 2x15}
      - {series: 'headcount_rewrite_failures_total{instance="b",kind="compaction"}', values: 0+1x15}
    alert_rule_test:
      - {alertname: HeadcountRewritesFailing, eval_time: 9m, exp_alerts: []}
      - alertname: HeadcountRewritesFailing
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, kind: compaction}
            exp_annotations:
              summary: A compaction keeps failing on b.
              advice: Read the log for a full disk, a lack of memory or a damaged file.

  - name: HeadcountIngestStalled
    interval: 1m
    input_series:
      - {series: 'headcount_ingest_stalled_seconds_total{instance="a"}', values: 0+27x25}
      - {series: 'headcount_ingest_stalled_seconds_total{instance="b"}', values: 0+33x25}
    alert_rule_test:
      - {alertname: HeadcountIngestStalled, eval_time: 14m, exp_alerts: []}
      - alertname: HeadcountIngestStalled
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: Ingest on b mostly waits for flushes and compactions.
              advice: Use a faster disk, or raise the server's or the counter's memory limit.

  - name: HeadcountCompactionBehind
    interval: 1m
    input_series:
      - {series: 'headcount_compaction_debt_bytes{job="a",instance="1"}', values: 500x30 390x35}
      - {series: 'headcount_memory_limit_bytes{job="a",instance="1"}', values: 100x65}
      - {series: 'headcount_compaction_debt_bytes{job="a",instance="2"}', values: 500x30 390x35}
      - {series: 'headcount_memory_limit_bytes{job="a",instance="2"}', values: 100x65}
      - {series: 'headcount_compaction_debt_bytes{job="b",instance="1"}', values: 410x65}
      - {series: 'headcount_memory_limit_bytes{job="b",instance="1"}', values: 100x65}
      - {series: 'headcount_compaction_debt_bytes{job="b",instance="2"}', values: 410x65}
      - {series: 'headcount_memory_limit_bytes{job="b",instance="2"}', values: 100x65}
    alert_rule_test:
      - {alertname: HeadcountCompactionBehind, eval_time: 59m, exp_alerts: []}
      - alertname: HeadcountCompactionBehind
        eval_time: 62m
        exp_alerts:
          - exp_labels: {severity: warning, job: b}
            exp_annotations:
              summary: Compaction is far behind.
              advice: Run `headcount compact` on the counters with the most segments.

  - name: HeadcountManySegments
    interval: 1m
    input_series:
      - {series: 'headcount_segments{job="a",instance="1"}', values: 29000x65}
      - {series: 'headcount_counters{job="a",instance="1"}', values: 3x65}
      - {series: 'headcount_segments{job="a",instance="2"}', values: 29000x65}
      - {series: 'headcount_counters{job="a",instance="2"}', values: 3x65}
      - {series: 'headcount_segments{job="b",instance="1"}', values: 21000x65}
      - {series: 'headcount_counters{job="b",instance="1"}', values: 2x65}
      - {series: 'headcount_segments{job="b",instance="2"}', values: 21000x65}
      - {series: 'headcount_counters{job="b",instance="2"}', values: 2x65}
    alert_rule_test:
      - {alertname: HeadcountManySegments, eval_time: 59m, exp_alerts: []}
      - alertname: HeadcountManySegments
        eval_time: 62m
        exp_alerts:
          - exp_labels: {severity: warning, job: b}
            exp_annotations:
              summary: Counters average over 10,000 segments.
              advice: Run `headcount compact` on those with the most, or keep fewer days.

  - name: HeadcountCacheMissing
    interval: 1m
    input_series:
      - {series: 'headcount_cache_lookups_total{instance="a",result="hit"}', values: 0+6600x80}
      - {series: 'headcount_cache_lookups_total{instance="a",result="miss"}', values: 0+5400x80}
      - {series: 'headcount_cache_lookups_total{instance="b",result="hit"}', values: 0+5400x80}
      - {series: 'headcount_cache_lookups_total{instance="b",result="miss"}', values: 0+6600x80}
      - {series: 'headcount_cache_lookups_total{instance="idle",result="hit"}', values: 0x80}
      - {series: 'headcount_cache_lookups_total{instance="idle",result="miss"}', values: 0+60x80}
    alert_rule_test:
      - {alertname: HeadcountCacheMissing, eval_time: 59m, exp_alerts: []}
      - alertname: HeadcountCacheMissing
        eval_time: 78m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: Most lookups miss the cache of b.
              advice: Raise the server's or the counter's memory limit, or narrow the queries.

  - name: HeadcountRestarting
    interval: 1m
    input_series:
      - {series: 'headcount_events_total{instance="a"}', values: 9 1 9 1 9 9 9}
      - {series: 'headcount_events_total{instance="b"}', values: 9 1 9 1 9 1 9}
    alert_rule_test:
      - {alertname: HeadcountRestarting, eval_time: 4m, exp_alerts: []}
      - alertname: HeadcountRestarting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: b restarted 3 times in an hour.
              advice: Look for a CUDA fault in the last run's log, or an out-of-memory kill.

  - name: HeadcountRefusingBatches
    interval: 1m
    input_series:
      - {series: 'headcount_refused_batches_total{instance="a",reason="overlap"}', values: 0 3x20}
      - {series: 'headcount_refused_batches_total{instance="a",reason="memory"}', values: 0+1x20}
      - {series: 'headcount_refused_batches_total{instance="b",reason="invalid"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: HeadcountRefusingBatches, eval_time: 14m, exp_alerts: []}
      - alertname: HeadcountRefusingBatches
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, reason: invalid}
            exp_annotations:
              summary: b keeps refusing batches (invalid).
              advice: Read the producer's errors. Each refusal names its cause.

  - name: HeadcountSkippingRows
    interval: 1m
    input_series:
      - {series: 'headcount_skipped_rows_total{instance="a",reason="expired"}', values: 0 500x20}
      - {series: 'headcount_skipped_rows_total{instance="b",reason="future"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: HeadcountSkippingRows, eval_time: 14m, exp_alerts: []}
      - alertname: HeadcountSkippingRows
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, reason: future}
            exp_annotations:
              summary: b keeps skipping future rows.
              advice: Check the producer's clock and time unit, and its lag against the retention.

  - name: HeadcountCallsFailing
    interval: 1m
    input_series:
      - series: 'headcount_rpc_duration_seconds_count{instance="a",method="Count",code="OK"}'
        values: 0+46x15
      - series: 'headcount_rpc_duration_seconds_count{instance="a",method="Count",code="NOT_FOUND"}'
        values: 0+50x15
      - series: 'headcount_rpc_duration_seconds_count{instance="a",method="Count",code="UNAVAILABLE"}'
        values: 0+4x15
      - series: 'headcount_rpc_duration_seconds_count{instance="b",method="Count",code="OK"}'
        values: 0+94x15
      - series: 'headcount_rpc_duration_seconds_count{instance="b",method="Count",code="UNAVAILABLE"}'
        values: 0+6x15
    alert_rule_test:
      - {alertname: HeadcountCallsFailing, eval_time: 9m, exp_alerts: []}
      - alertname: HeadcountCallsFailing
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, method: Count}
            exp_annotations:
              summary: Over 5% of Count calls fail on b.
              advice: Look for a failing disk or a cluster's problem, then read the log.

  - name: HeadcountIngestSlow
    interval: 1m
    input_series:
      - series: 'headcount_stage_duration_seconds_sum{instance="a",stage="commit"}'
        values: 0+45x20
      - series: 'headcount_stage_duration_seconds_count{instance="a",stage="commit"}'
        values: 0+50x20
      - series: 'headcount_stage_duration_seconds_sum{instance="b",stage="commit"}'
        values: 0+55x20
      - series: 'headcount_stage_duration_seconds_count{instance="b",stage="commit"}'
        values: 0+50x20
    alert_rule_test:
      - {alertname: HeadcountIngestSlow, eval_time: 14m, exp_alerts: []}
      - alertname: HeadcountIngestSlow
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, stage: commit}
            exp_annotations:
              summary: The commit stage averages over a second on b.
              advice: For commit, check the disk, or PostgreSQL and the store. Else look for heavy queries.

  - name: HeadcountErrorAboveTheory
    interval: 1m
    input_series:
      - {series: 'headcount_relative_error_squared_total{instance="a"}', values: 0+0.015x20}
      - series: 'headcount_expected_relative_error_squared_total{instance="a"}'
        values: 0+0.001x20
      - {series: 'headcount_relative_error_squared_total{instance="b"}', values: 0+0.017x20}
      - series: 'headcount_expected_relative_error_squared_total{instance="b"}'
        values: 0+0.001x20
      - {series: 'headcount_relative_error_squared_total{instance="idle"}', values: 0x20}
      - {series: 'headcount_expected_relative_error_squared_total{instance="idle"}', values: 0x20}
    alert_rule_test:
      - {alertname: HeadcountErrorAboveTheory, eval_time: 14m, exp_alerts: []}
      - alertname: HeadcountErrorAboveTheory
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: Audited counts on b are off by over 4 standard errors.
              advice: Distrust large counts, check the GPU for memory errors and report a bug.

  - name: HeadcountPublishedQueryFailing
    interval: 1m
    input_series:
      - {series: 'headcount_published_ok{instance="a",query="users"}', values: 1 0x2 1x10}
      - {series: 'headcount_published_ok{instance="b",query="users"}', values: 1 0x10}
    alert_rule_test:
      - {alertname: HeadcountPublishedQueryFailing, eval_time: 4m, exp_alerts: []}
      - alertname: HeadcountPublishedQueryFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, query: users}
            exp_annotations:
              summary: The published query users fails on b.
              advice: Alerts that use it are blind. Run it with `headcount count` to see the error.

  - name: HeadcountRemoteReadsFailing
    interval: 1m
    input_series:
      - series: 'headcount_rpc_duration_seconds_count{instance="a",method="RemoteRead",code="OK"}'
        values: 0+4x20
      - series: 'headcount_rpc_duration_seconds_count{instance="a",method="RemoteRead",code="NOT_FOUND"}'
        values: 1 5x20
      - series: 'headcount_rpc_duration_seconds_count{instance="a",method="Count",code="NOT_FOUND"}'
        values: 0+4x20
      # A dashboard that is refreshed every 5 minutes.
      - series: 'headcount_rpc_duration_seconds_count{instance="b",method="RemoteRead",code="NOT_FOUND"}'
        values: 1 2x4 3x4 4x4 5x4
    alert_rule_test:
      - {alertname: HeadcountRemoteReadsFailing, eval_time: 15m, exp_alerts: []}
      - alertname: HeadcountRemoteReadsFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, method: RemoteRead, code: NOT_FOUND}
            exp_annotations:
              summary: Remote reads keep failing on b (NOT_FOUND).
              advice: Graphs that use them are empty, and alerts blind. The server's log says why.

  - name: HeadcountCatalogUnreachable
    interval: 1m
    input_series:
      - series: 'headcount_cluster_problem{instance="a",cause="catalog_unreachable"}'
        values: 0 1x1 0x3
      - {series: 'headcount_cluster_problem{instance="a",cause="missing_file"}', values: 1x5}
      - series: 'headcount_cluster_problem{instance="b",cause="catalog_unreachable"}'
        values: 0 1x4
    alert_rule_test:
      - {alertname: HeadcountCatalogUnreachable, eval_time: 2m, exp_alerts: []}
      - alertname: HeadcountCatalogUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b, cause: catalog_unreachable}
            exp_annotations:
              summary: b cannot reach PostgreSQL.
              advice: Its /readyz gives the reason. Calls resume without a restart.

  - name: HeadcountStorageUnreachable
    interval: 1m
    input_series:
      - series: 'headcount_cluster_problem{instance="a",cause="storage_unreachable"}'
        values: 0 1x1 0x3
      - {series: 'headcount_cluster_problem{instance="a",cause="missing_file"}', values: 1x5}
      - series: 'headcount_cluster_problem{instance="b",cause="storage_unreachable"}'
        values: 0 1x4
    alert_rule_test:
      - {alertname: HeadcountStorageUnreachable, eval_time: 2m, exp_alerts: []}
      - alertname: HeadcountStorageUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b, cause: storage_unreachable}
            exp_annotations:
              summary: b cannot reach the object store.
              advice: Its /readyz gives the reason. Check the store and the credentials.

  - name: HeadcountWrongCatalog
    interval: 1m
    input_series:
      - {series: 'headcount_cluster_problem{instance="a",cause="wrong_catalog"}', values: 0x5}
      - {series: 'headcount_cluster_problem{instance="a",cause="missing_file"}', values: 1x5}
      - {series: 'headcount_cluster_problem{instance="b",cause="wrong_catalog"}', values: 0 1x4}
    alert_rule_test:
      - {alertname: HeadcountWrongCatalog, eval_time: 0m, exp_alerts: []}
      - alertname: HeadcountWrongCatalog
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b, cause: wrong_catalog}
            exp_annotations:
              summary: b refuses every call, since it cannot trust its catalog.
              advice: Read its log for another id, lost commits or a later format. Mend that, then restart it.

  - name: HeadcountWrongStorage
    interval: 1m
    input_series:
      - {series: 'headcount_cluster_problem{instance="a",cause="wrong_storage"}', values: 0x5}
      - {series: 'headcount_cluster_problem{instance="a",cause="missing_file"}', values: 1x5}
      - {series: 'headcount_cluster_problem{instance="b",cause="wrong_storage"}', values: 0 1x4}
    alert_rule_test:
      - {alertname: HeadcountWrongStorage, eval_time: 0m, exp_alerts: []}
      - alertname: HeadcountWrongStorage
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b, cause: wrong_storage}
            exp_annotations:
              summary: b refuses every call, since store and catalog disagree.
              advice: Delete nothing. Look for a wrong bucket or prefix, or a catalog that was restored.

  - name: HeadcountMissingFile
    interval: 1m
    input_series:
      - series: 'headcount_cluster_problem{job="a",instance="1",cause="missing_file"}'
        values: 0x5
      - series: 'headcount_cluster_problem{job="a",instance="2",cause="wrong_storage"}'
        values: 1x5
      - series: 'headcount_cluster_problem{job="b",instance="1",cause="missing_file"}'
        values: 0 1x4
      - series: 'headcount_cluster_problem{job="b",instance="2",cause="missing_file"}'
        values: 0x5
    alert_rule_test:
      - {alertname: HeadcountMissingFile, eval_time: 0m, exp_alerts: []}
      - alertname: HeadcountMissingFile
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: b, cause: missing_file}
            exp_annotations:
              summary: A live segment's file is gone from the object store.
              advice: The log names it. Put it back, and look for a lifecycle rule that deletes objects.

  - name: HeadcountCheckpointBehind
    interval: 1m
    input_series:
      - series: 'headcount_catalog_commits_since_checkpoint{job="a",instance="1"}'
        values: 39000x20
      - series: 'headcount_catalog_commits_since_checkpoint{job="a",instance="2"}'
        values: 39000x20
      - series: 'headcount_catalog_commits_since_checkpoint{job="b",instance="1"}'
        values: 41000+100x20
      - series: 'headcount_catalog_commits_since_checkpoint{job="b",instance="2"}'
        values: 41000+100x20
    alert_rule_test:
      - {alertname: HeadcountCheckpointBehind, eval_time: 14m, exp_alerts: []}
      - alertname: HeadcountCheckpointBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: b}
            exp_annotations:
              summary: The catalog has gone over 40,000 commits without a checkpoint.
              advice: Read the servers' logs. The catalog grows meanwhile, and servers start more slowly.

  - name: HeadcountCommitsContended
    interval: 1m
    input_series:
      - series: 'headcount_catalog_changes_total{instance="a",outcome="applied"}'
        values: 0+110x20
      - series: 'headcount_catalog_changes_total{instance="a",outcome="refused"}'
        values: 0+890x20
      - {series: 'headcount_catalog_changes_total{instance="b",outcome="applied"}', values: 0+90x20}
      - series: 'headcount_catalog_changes_total{instance="b",outcome="refused"}'
        values: 0+910x20
      - series: 'headcount_catalog_changes_total{instance="idle",outcome="applied"}'
        values: 0+0x20
      - series: 'headcount_catalog_changes_total{instance="idle",outcome="refused"}'
        values: 0+6x20
    alert_rule_test:
      - {alertname: HeadcountCommitsContended, eval_time: 14m, exp_alerts: []}
      - alertname: HeadcountCommitsContended
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: Over 90% of the changes of b are refused and redone.
              advice: Look for a producer or a merge that runs twice, and at the latency to PostgreSQL.

  - name: HeadcountKafkaConsumerDown
    interval: 1m
    input_series:
      - {series: 'up{job="headcount-kafka",instance="a"}', values: 1x10 0x3 1x10}
      - {series: 'up{job="headcount-kafka",instance="b"}', values: 1x5 0x2 1 0x2 1 0x2 1 0x2 1 0x2}
      - {series: 'up{job="headcount-kafka",instance="removed"}', values: _x10 0 stale}
      - {series: 'up{job="other",instance="c"}', values: 0x25}
    alert_rule_test:
      - {alertname: HeadcountKafkaConsumerDown, eval_time: 15m, exp_alerts: []}
      - alertname: HeadcountKafkaConsumerDown
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b, job: headcount-kafka}
            exp_annotations:
              summary: The Kafka consumer b is down or keeps stopping.
              advice: The end of its log gives the cause and the way on.

  - name: HeadcountKafkaLagGrowing
    interval: 1m
    input_series:
      - series: 'headcount_kafka_lag{instance="a",topic="busy",counter="c",partition="0"}'
        values: 50000+100x30
      - series: 'headcount_kafka_messages_total{instance="a",topic="busy",counter="c",outcome="read"}'
        values: 0+60000x30
      - series: 'headcount_kafka_lag{instance="a",topic="catching-up",counter="c",partition="0"}'
        values: 900000-1000x30
      - series: >-
          headcount_kafka_messages_total{instance="a",topic="catching-up",counter="c",outcome="read"}
        values: 0+2000x30
      - series: 'headcount_kafka_lag{instance="a",topic="t",counter="c",partition="0"}'
        values: 0+0x30
      - series: 'headcount_kafka_lag{instance="b",topic="t",counter="c",partition="1"}'
        values: 0+5x30
      - series: 'headcount_kafka_messages_total{instance="b",topic="t",counter="c",outcome="read"}'
        values: 7+0x30
    alert_rule_test:
      - {alertname: HeadcountKafkaLagGrowing, eval_time: 15m, exp_alerts: []}
      - alertname: HeadcountKafkaLagGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, topic: t, counter: c}
            exp_annotations:
              summary: c falls further behind the topic t.
              advice: Add consumers if each fills a core. Otherwise look at the server's ingest.

  - name: HeadcountKafkaBadMessages
    interval: 1m
    input_series:
      - series: 'headcount_kafka_messages_total{instance="a",topic="once",counter="c",outcome="bad"}'
        values: 0 9x20
      - series: 'headcount_kafka_messages_total{instance="a",topic="once",counter="c",outcome="read"}'
        values: 0+100x20
      - series: 'headcount_kafka_messages_total{instance="b",topic="t",counter="c",outcome="bad"}'
        values: 0+1x20
    alert_rule_test:
      - {alertname: HeadcountKafkaBadMessages, eval_time: 14m, exp_alerts: []}
      - alertname: HeadcountKafkaBadMessages
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, topic: t, counter: c}
            exp_annotations:
              summary: c keeps missing bad messages of t.
              advice: The consumers' logs and --bad-rows say what is wrong with them.

  - name: HeadcountKafkaErrors
    interval: 1m
    input_series:
      - {series: 'headcount_kafka_errors_total{instance="a"}', values: 0 3 6x15}
      - {series: 'headcount_kafka_errors_total{instance="b"}', values: 0+1x15}
    alert_rule_test:
      - {alertname: HeadcountKafkaErrors, eval_time: 9m, exp_alerts: []}
      - alertname: HeadcountKafkaErrors
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: b keeps getting errors from Kafka.
              advice: Read its log. Check the brokers, its credentials and its access to the topic.

  - name: HeadcountKafkaOffsetsLost
    interval: 1m
    input_series:
      - {series: 'headcount_kafka_lost_offsets_total{instance="a",topic="t"}', values: 0x5}
      - {series: 'headcount_kafka_lost_offsets_total{instance="b",topic="t"}', values: 0 0 500x3}
    alert_rule_test:
      - {alertname: HeadcountKafkaOffsetsLost, eval_time: 1m, exp_alerts: []}
      - alertname: HeadcountKafkaOffsetsLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, topic: t}
            exp_annotations:
              summary: Kafka dropped offsets of t before they were counted.
              advice: Counts of that time are too low. Restart the consumer without --accept-gap.
