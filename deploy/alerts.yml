# Prometheus alert rules, for a scrape job named sagerec. docs/api.md describes the metrics.
groups:
  - name: sagerec
    rules:
      - alert: SagerecDown
        expr: up{job="sagerec"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} can't be scraped: it is down, or the scrape lacks the API key."

      - alert: SagerecNoModel
        expr: sagerec_workers_ready < sagerec_workers
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} has a worker without a model. See its log and `sagerec versions`."

      - alert: SagerecErrors
        expr: |
          sum by (instance) (rate(sagerec_requests_total{status=~"5.."}[5m]))
            / sum by (instance) (rate(sagerec_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests."

      - alert: SagerecSlow
        expr: |
          histogram_quantile(0.99, sum by (instance, le) (
            rate(sagerec_request_duration_seconds_bucket{endpoint=~"similar|context-query|recommend"}[5m])
          )) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The p99 of queries on {{ $labels.instance }} is {{ $value | humanizeDuration }}."

      - alert: SagerecStoreProblem
        expr: sagerec_store_problem == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} can't read the live version or the edits, and serves what it had."

      - alert: SagerecRedisDown
        expr: avg_over_time(sagerec_redis_up[5m]) < 0.5
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} can't reach Redis. Its answers are right, but not shared."

      - alert: SagerecRedisFull
        expr: rate(sagerec_redis_lost_writes_total[5m]) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Redis refuses new answers. Set its maxmemory-policy to allkeys-lru.

      - alert: SagerecEventsRefused
        expr: >
          rate(sagerec_events_refused_total[5m])
          > 0.01 * sum without (endpoint, status) (rate(sagerec_requests_total{endpoint="events"}[5m]))
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} refuses over 1% of the requests with events. Those that aren't sent again are lost."

      - alert: SagerecEventsLag
        expr: sagerec_events_lag_seconds > 10
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} has not read the event log for {{ $value | humanizeDuration }}, so its lists are stale."

      - alert: SagerecTrainingFailed
        expr: max by (outcome) (sagerec_last_training_outcome{outcome=~"failed|rejected"}) == 1
        labels: {severity: ticket}
        annotations:
          summary: "The last training ended as {{ $labels.outcome }}. The version before it serves on."

      # The last two suit a daily schedule. A time in the future means that the trainer's clock was wrong.
      - alert: SagerecTrainingStopped
        expr: abs(time() - max(sagerec_last_training_timestamp_seconds)) > 2 * 86400
        labels: {severity: ticket}
        annotations:
          summary: "No training has ended for {{ $value | humanizeDuration }}. Is the schedule running?"

      - alert: SagerecModelOld
        expr: max(abs(sagerec_model_age_seconds)) > 7 * 86400
        labels: {severity: ticket}
        annotations:
          summary: "The model is {{ $value | humanizeDuration }} old. Does new data still arrive?"
