# docs/operations.md says more about each alert. alerts_test.yaml has a quiet and a firing case.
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

      - alert: HeadcountOutOfMemory
        expr: rate(headcount_refused_batches_total{reason="memory"}[5m]) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses batches at a memory limit."
          advice: Raise the server's or the counter's limit, shorten retention or delete cells.

      - alert: HeadcountMemoryNearlyFull
        expr: headcount_state_bytes / headcount_state_limit_bytes > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used {{ $value | humanizePercentage }} of its room."
          advice: Find the largest counter with `headcount list`; raise the limit or keep less.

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
          advice: Run `headcount status` to look for a failing disk, then read the log.

      - alert: HeadcountIngestSlow
        expr: >-
          rate(headcount_stage_duration_seconds_sum[5m])
          / rate(headcount_stage_duration_seconds_count[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.stage }} stage averages over a second on {{ $labels.instance }}."
          advice: For commit, use a faster disk. For the other stages, look for heavy queries.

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
