# Each alert has an entry in docs/runbook.md. None fires while the service is idle between runs.
groups:
  - name: cladecast
    rules:
      - record: job:cladecast_lag_records:sum
        expr: sum by (job) (cladecast_lag_records)

      - alert: CladecastConsumerDown
        expr: absent(up{job="cladecast-serve"} == 1) or absent(up{job="cladecast-refine"} == 1) or up{job="cladecast-refine"} == 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: serve or refine is not running.
          runbook: docs/runbook.md#cladecastconsumerdown

      # An idle partition is still committed. An instance without partitions has no lag, and commits nothing.
      - alert: CladecastConsumerStalled
        expr: >-
          max by (job, instance) (
            cladecast_ready == 0
            or (cladecast_seconds_since_commit > 120 and on (job, instance) cladecast_lag_records)
            or (min_over_time(cladecast_lag_records[5m]) > 0 and changes(cladecast_retention_margin_records[5m]) == 0)
          )
        for: 5m
        labels: {severity: page}
        annotations:
          summary: A consumer runs, and gets nothing done.
          runbook: docs/runbook.md#cladecastconsumerstalled

      - alert: CladecastLagGrowing
        expr: deriv(job:cladecast_lag_records:sum[10m]) > 0 and on (job) max by (job) (cladecast_lag_seconds) > 300
        for: 15m
        labels: {severity: page}
        annotations:
          summary: Reads wait for more than five minutes, and ever more of them.
          runbook: docs/runbook.md#cladecastlaggrowing

      # The first half is for the topic's default 14 days. The second sees any retention that is catching up.
      - alert: CladecastRetentionNear
        expr: >-
          max by (job) (
            cladecast_lag_seconds > 10 * 86400
            or (predict_linear(cladecast_retention_margin_records[1h], 6 * 3600) < 0 < cladecast_lag_records
              and cladecast_retention_margin_records < cladecast_lag_records and cladecast_lag_seconds > 300)
          )
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Kafka will soon delete reads that have not been counted.
          runbook: docs/runbook.md#cladecastretentionnear

      - alert: CladecastProfileStale
        expr: cladecast_refine_unpublished_age_seconds > 900
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Stored reads have waited over 15 minutes for a profile, and so have their watchlist alerts.
          runbook: docs/runbook.md#cladecastprofilestale

      - alert: CladecastManyRejects
        expr: >-
          sum(increase(cladecast_rejects_total[15m])) > 100
          > 0.01 * sum(increase(cladecast_reads_total[15m]))
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: There is more than one reject for every hundred reads.
          runbook: docs/runbook.md#cladecastmanyrejects

      - alert: CladecastUnknownReferences
        expr: >-
          sum(increase(cladecast_unknown_hits_total[15m])) / (sum(increase(cladecast_hits_total[15m])) > 1000)
          > clamp_max(0.1 + (
            sum(increase(cladecast_unknown_hits_total[7d] offset 1h)) / (sum(increase(cladecast_hits_total[7d] offset 1h)) > 0)
            or vector(0)
          ), 0.5)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The share of hits that the index does not know has jumped, so reads are being misassigned.
          runbook: docs/runbook.md#cladecastunknownreferences

      - alert: CladecastMixedIndexes
        expr: count by (prefix) (count by (prefix, fingerprint) (cladecast_index_info)) > 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The processes of one prefix use different indexes.
          runbook: docs/runbook.md#cladecastmixedindexes

      # The second half covers a process that died between a detection and the next scrape.
      - alert: CladecastWatchlistDetection
        expr: >-
          time() - max(max_over_time(cladecast_refine_last_detection_timestamp_seconds[1h])) < 3600
          or sum(cladecast_refine_alerts{level="detected"})
            > sum(last_over_time(cladecast_refine_alerts{level="detected"}[10m] offset 1h))
        labels: {severity: page, team: lab}
        annotations:
          summary: A taxon on the watchlist was detected within the last hour. The page names the sample.
          runbook: docs/runbook.md#cladecastwatchlistdetection
