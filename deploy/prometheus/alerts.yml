groups:
  - name: mixable
    rules:
      # A time rather than a counter's increase, which would miss a gate before the first scrape.
      - alert: MixableMissedGate
        expr: time() - max by (deployment) (max_over_time(mixable_last_missed_gate_timestamp_seconds[30m])) < 1800
        labels: {severity: critical}
        annotations:
          summary: A requested round closed with nobody awake. See mixable status.

      - alert: MixableDown
        expr: >-
          absent(mixable_info) or
          (max by (deployment) (max_over_time(mixable_info[1d])) unless max by (deployment) (mixable_info))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No process is being scraped.

      - alert: MixablePartitionsUnserved
        expr: >-
          max by (deployment) (mixable_partitions) >
          (sum by (deployment) (mixable_partition_up) or 0 * max by (deployment) (mixable_partitions))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A partition has no owner, or is still being restored.

      - alert: MixablePartitionFailed
        expr: max by (deployment, partition) (mixable_partition_failed) > 0
        labels: {severity: critical}
        annotations:
          summary: A plugin keeps raising, so the partition has stopped. See the log.

      - alert: MixableDeadlinesHeldBack
        expr: max by (deployment, partition) (mixable_deadline_delay_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Rounds close late, because of lag, an outage or a producer's open transaction.

      # A gate for which nobody sends even a request opens no round. This suits daily gates.
      - alert: MixableNothingMerged
        expr: >-
          sum by (deployment) (increase(mixable_rounds_closed_total{status="merged"}[26h])) == 0
          and max by (deployment) (mixable_info offset 26h)
        labels: {severity: warning}
        annotations:
          summary: No forecast has been merged for 26 hours.

      - alert: MixableFallingBehind
        expr: >-
          max by (deployment, partition) (mixable_lag_records) > 10000
          and max by (deployment, partition) (deriv(mixable_lag_records[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Input comes faster than it is applied. Add processes.

      - alert: MixableCommitsStalled
        expr: max by (deployment, partition) (mixable_checkpoint_age_seconds) > 120
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Applied records are not being committed.

      - alert: MixableRecoveringOften
        expr: sum by (deployment, cause) (increase(mixable_recoveries_total[15m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Partitions keep starting again from their last commit. See the log.

      - alert: MixableRecordsRejected
        expr: sum by (deployment, reason) (increase(mixable_records_rejected_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records were rejected. See mixable tail --rejected.

      - alert: MixableLateRecords
        expr: sum by (deployment) (increase(mixable_late_records_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: Forecasts or requests came after their rounds had closed.

      - alert: MixableSourceDown
        expr: min by (deployment, kind, source) (mixable_source_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A model or a feed keeps failing. See the log.

      - alert: MixableRegretAboveBound
        expr: max by (deployment, series) (mixable_series_regret - mixable_series_regret_bound) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Regret has passed its guarantee, which a sound rule never allows.
