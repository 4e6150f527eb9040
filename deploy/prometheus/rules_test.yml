# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: an idle service pages nobody
    interval: 1m
    input_series:
      - {series: 'up{job="cladecast-serve",instance="s"}', values: 1x180}
      - {series: 'up{job="cladecast-refine",instance="r"}', values: 1x180}
      - {series: 'cladecast_ready{job="cladecast-serve",instance="s"}', values: 1x180}
      - {series: 'cladecast_seconds_since_commit{job="cladecast-serve",instance="s"}', values: 29x180}
      - {series: 'cladecast_lag_records{job="cladecast-serve",instance="s",partition="0"}', values: 0x180}
      - {series: 'cladecast_lag_seconds{job="cladecast-serve",instance="s",partition="0"}', values: 0x180}
      - {series: 'cladecast_retention_margin_records{job="cladecast-serve",instance="s",partition="0"}', values: 9000x150 0x30}
      - {series: 'cladecast_reads_total{job="cladecast-serve",instance="s"}', values: 5000x180}
      - {series: 'cladecast_rejects_total{job="cladecast-serve",instance="s"}', values: 5000x180}
      - {series: 'cladecast_hits_total{job="cladecast-serve",instance="s"}', values: 9000x180}
      - {series: 'cladecast_unknown_hits_total{job="cladecast-serve",instance="s"}', values: 9000x180}
      - {series: 'cladecast_index_info{job="cladecast-serve",instance="s",prefix="a",fingerprint="1"}', values: 1x180}
      - {series: 'cladecast_index_info{job="cladecast-refine",instance="r",prefix="a",fingerprint="1"}', values: 1x180}
      - {series: 'cladecast_refine_unpublished_age_seconds{job="cladecast-refine",instance="r"}', values: 0x180}
      - {series: 'cladecast_refine_alerts{job="cladecast-refine",instance="r",level="detected"}', values: 2x180}
      - {series: 'cladecast_refine_last_detection_timestamp_seconds{job="cladecast-refine",instance="r"}', values: 60x180}
    alert_rule_test:
      - {alertname: CladecastConsumerDown, eval_time: 3h}
      - {alertname: CladecastConsumerStalled, eval_time: 3h}
      - {alertname: CladecastLagGrowing, eval_time: 3h}
      - {alertname: CladecastRetentionNear, eval_time: 3h}
      - {alertname: CladecastProfileStale, eval_time: 3h}
      - {alertname: CladecastManyRejects, eval_time: 3h}
      - {alertname: CladecastUnknownReferences, eval_time: 3h}
      - {alertname: CladecastMixedIndexes, eval_time: 3h}
      - {alertname: CladecastWatchlistDetection, eval_time: 3h}

  - name: one serve may go, and the last may not
    interval: 1m
    input_series:
      - {series: 'up{job="cladecast-serve",instance="s"}', values: 1x5 0x30}
      - {series: 'up{job="cladecast-serve",instance="t"}', values: 1x15 0x20}
      - {series: 'up{job="cladecast-refine",instance="r"}', values: 1x35}
    alert_rule_test:
      - {alertname: CladecastConsumerDown, eval_time: 15m}
      - alertname: CladecastConsumerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: &CladecastConsumerDown
              summary: serve or refine is not running.
              runbook: docs/runbook.md#cladecastconsumerdown

  - name: each shard of refine is needed
    interval: 1m
    input_series:
      - {series: 'up{job="cladecast-serve",instance="s"}', values: 1x20}
      - {series: 'up{job="cladecast-refine",instance="r"}', values: 1x5 0x15}
      - {series: 'up{job="cladecast-refine",instance="q"}', values: 1x20}
    alert_rule_test:
      - {alertname: CladecastConsumerDown, eval_time: 7m}
      - alertname: CladecastConsumerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: page, job: cladecast-refine, instance: r}
            exp_annotations: *CladecastConsumerDown

  - name: no commits
    interval: 1m
    input_series:
      - {series: 'cladecast_seconds_since_commit{job="cladecast-serve",instance="s"}', values: 0+60x20}
      - {series: 'cladecast_lag_records{job="cladecast-serve",instance="s",partition="0"}', values: 0x20}
    alert_rule_test:
      - {alertname: CladecastConsumerStalled, eval_time: 5m}
      - alertname: CladecastConsumerStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: page, job: cladecast-serve, instance: s}
            exp_annotations: &CladecastConsumerStalled
              summary: A consumer runs, and gets nothing done.
              runbook: docs/runbook.md#cladecastconsumerstalled

  - name: a spare instance has nothing to commit
    interval: 1m
    input_series:
      - {series: 'cladecast_seconds_since_commit{job="cladecast-serve",instance="s"}', values: 0+60x20}
      - {series: 'cladecast_ready{job="cladecast-serve",instance="s"}', values: 1x20}
    alert_rule_test:
      - {alertname: CladecastConsumerStalled, eval_time: 20m}

  - name: a short outage of the broker, and a long one
    interval: 1m
    input_series:
      - {series: 'cladecast_ready{job="cladecast-serve",instance="s"}', values: 1 0x3 1x5 0x10}
    alert_rule_test:
      - {alertname: CladecastConsumerStalled, eval_time: 5m}
      - alertname: CladecastConsumerStalled
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: page, job: cladecast-serve, instance: s}
            exp_annotations: *CladecastConsumerStalled

  - name: a position that stops moving
    interval: 1m
    input_series:
      - {series: 'cladecast_lag_records{job="cladecast-serve",instance="s",partition="0"}', values: 50x30}
      - {series: 'cladecast_retention_margin_records{job="cladecast-serve",instance="s",partition="0"}', values: 0+100x10 1000x20}
    alert_rule_test:
      - {alertname: CladecastConsumerStalled, eval_time: 12m}
      - alertname: CladecastConsumerStalled
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: page, job: cladecast-serve, instance: s}
            exp_annotations: *CladecastConsumerStalled

  - name: growing lag
    interval: 1m
    input_series:
      - {series: 'cladecast_lag_records{job="cladecast-serve",instance="s",partition="0"}', values: 0+100x40}
      - {series: 'cladecast_lag_seconds{job="cladecast-serve",instance="s",partition="0"}', values: 0+30x40}
    alert_rule_test:
      - {alertname: CladecastLagGrowing, eval_time: 15m}
      - alertname: CladecastLagGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, job: cladecast-serve}
            exp_annotations: &CladecastLagGrowing
              summary: Reads wait for more than five minutes, and ever more of them.
              runbook: docs/runbook.md#cladecastlaggrowing

  - name: a backlog that is being worked off
    interval: 1m
    input_series:
      - {series: 'cladecast_lag_records{job="cladecast-serve",instance="s",partition="0"}', values: 9000-100x40}
      - {series: 'cladecast_lag_seconds{job="cladecast-serve",instance="s",partition="0"}', values: 9000x40}
    alert_rule_test:
      - {alertname: CladecastLagGrowing, eval_time: 30m}

  - name: old records
    interval: 1m
    input_series:
      - {series: 'cladecast_lag_seconds{job="cladecast-serve",instance="s",partition="0"}', values: 800000x20 900000x20}
    alert_rule_test:
      - {alertname: CladecastRetentionNear, eval_time: 20m}
      - alertname: CladecastRetentionNear
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: page, job: cladecast-serve}
            exp_annotations: &CladecastRetentionNear
              summary: Kafka will soon delete reads that have not been counted.
              runbook: docs/runbook.md#cladecastretentionnear

  - name: retention catches up
    interval: 1m
    input_series:
      - {series: 'cladecast_lag_seconds{job="cladecast-serve",instance="s",partition="0"}', values: 9000x90}
      - {series: 'cladecast_lag_records{job="cladecast-serve",instance="s",partition="0"}', values: 90000x90}
      - {series: 'cladecast_retention_margin_records{job="cladecast-serve",instance="s",partition="0"}', values: 0+1000x30 30000-500x59}
    alert_rule_test:
      - {alertname: CladecastRetentionNear, eval_time: 30m}
      - alertname: CladecastRetentionNear
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: page, job: cladecast-serve}
            exp_annotations: *CladecastRetentionNear

  - name: a stale profile
    interval: 1m
    input_series:
      - {series: 'cladecast_refine_unpublished_age_seconds{job="cladecast-refine",instance="r"}', values: 0+60x30}
    alert_rule_test:
      - {alertname: CladecastProfileStale, eval_time: 15m}
      - alertname: CladecastProfileStale
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: page, job: cladecast-refine, instance: r}
            exp_annotations: &CladecastProfileStale
              summary: Stored reads have waited over 15 minutes for a profile, and so have their watchlist alerts.
              runbook: docs/runbook.md#cladecastprofilestale

  - name: rejects rise
    interval: 1m
    input_series:
      - {series: 'cladecast_reads_total{job="cladecast-serve",instance="s"}', values: 0+10000x60}
      - {series: 'cladecast_rejects_total{job="cladecast-serve",instance="s"}', values: 0+50x30 2000+500x29}
    alert_rule_test:
      - {alertname: CladecastManyRejects, eval_time: 30m}
      - alertname: CladecastManyRejects
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: &CladecastManyRejects
              summary: There is more than one reject for every hundred reads.
              runbook: docs/runbook.md#cladecastmanyrejects

  - name: unknown references jump above their usual share
    interval: 1m
    input_series:
      - {series: 'cladecast_hits_total{job="cladecast-serve",instance="s"}', values: 0+10000x180}
      - {series: 'cladecast_unknown_hits_total{job="cladecast-serve",instance="s"}', values: 0+2000x150 304000+4000x29}
    alert_rule_test:
      - {alertname: CladecastUnknownReferences, eval_time: 150m}
      - alertname: CladecastUnknownReferences
        eval_time: 175m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: &CladecastUnknownReferences
              summary: The share of hits that the index does not know has jumped, so reads are being misassigned.
              runbook: docs/runbook.md#cladecastunknownreferences

  - name: the wrong map from the start
    interval: 1m
    input_series:
      - {series: 'cladecast_hits_total{job="cladecast-serve",instance="s"}', values: 0+10000x180}
      - {series: 'cladecast_unknown_hits_total{job="cladecast-serve",instance="s"}', values: 0+9000x180}
    alert_rule_test:
      - alertname: CladecastUnknownReferences
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: *CladecastUnknownReferences
      - alertname: CladecastUnknownReferences
        eval_time: 175m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: *CladecastUnknownReferences

  - name: a new index under a new prefix, and under an old one
    interval: 1m
    input_series:
      - {series: 'cladecast_index_info{job="cladecast-serve",instance="s",prefix="a",fingerprint="1"}', values: 1x30}
      - {series: 'cladecast_index_info{instance="t",prefix="b",fingerprint="2"}', values: 1x30}
      - {series: 'cladecast_index_info{job="cladecast-refine",instance="r",prefix="a",fingerprint="2"}', values: _x15 1x15}
    alert_rule_test:
      - {alertname: CladecastMixedIndexes, eval_time: 14m}
      - alertname: CladecastMixedIndexes
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: page, prefix: a}
            exp_annotations: &CladecastMixedIndexes
              summary: The processes of one prefix use different indexes.
              runbook: docs/runbook.md#cladecastmixedindexes

  - name: a detection pages for an hour
    interval: 1m
    input_series:
      - {series: 'cladecast_refine_last_detection_timestamp_seconds{job="cladecast-refine",instance="r"}', values: 0x69 4200x90}
    alert_rule_test:
      - {alertname: CladecastWatchlistDetection, eval_time: 65m}
      - alertname: CladecastWatchlistDetection
        eval_time: 71m
        exp_alerts:
          - exp_labels: {severity: page, team: lab}
            exp_annotations: &CladecastWatchlistDetection
              summary: A taxon on the watchlist was detected within the last hour. The page names the sample.
              runbook: docs/runbook.md#cladecastwatchlistdetection
      - {alertname: CladecastWatchlistDetection, eval_time: 135m}

  - name: a detection just before a crash
    interval: 1m
    input_series:
      - {series: 'cladecast_refine_last_detection_timestamp_seconds{job="cladecast-refine",instance="r"}', values: 0x160}
      - {series: 'cladecast_refine_alerts{job="cladecast-refine",instance="r",level="detected"}', values: 0x69 1x90}
    alert_rule_test:
      - {alertname: CladecastWatchlistDetection, eval_time: 65m}
      - alertname: CladecastWatchlistDetection
        eval_time: 71m
        exp_alerts:
          - exp_labels: {severity: page, team: lab}
            exp_annotations: *CladecastWatchlistDetection
      - {alertname: CladecastWatchlistDetection, eval_time: 135m}
