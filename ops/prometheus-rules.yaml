# Alerts on millpond's metrics. Name this file under `rule_files` in Prometheus's configuration.
# Each is one alert for a service of a job, however many instances have the trouble.
groups:
  - name: millpond
    rules:
      # Declared exceptions, NOT_FOUND, ALREADY_EXISTS and the caller's own aborts are no fault of a service.
      - record: job_pool:millpond_failed_calls:ratio_rate5m
        expr: |
          sum by (job, pool) (rate(millpond_call_seconds_count{code!~"OK|EXCEPTION|NOT_FOUND|ALREADY_EXISTS|ABORTED"}[5m]))
          / sum by (job, pool) (rate(millpond_call_seconds_count[5m]))

      # Here declared exceptions count: a node that throws far more of them than its peers is sick.
      - record: job_pool_node:millpond_failed_calls:ratio_rate5m
        expr: |
          (
            sum by (job, pool, node) (rate(millpond_node_failed_calls_total{code!~"NOT_FOUND|ALREADY_EXISTS|ABORTED"}[5m]))
            or 0 * sum by (job, pool, node) (rate(millpond_node_calls_total[5m]))
          )
          / (sum by (job, pool, node) (rate(millpond_node_calls_total[5m])) > 0)

      - alert: MillpondServiceDown
        expr: count by (job, pool) (millpond_state{state="down"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pool }} cannot be reached from {{ $value }} instance(s)"
          description: The reason in /health has the error of the last connect.

      - alert: MillpondServiceFailing
        expr: count by (job, pool) (millpond_state{state="failing"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Most callers of {{ $labels.pool }} get errors, on {{ $value }} instance(s)"
          description: The live page has the errors' code, and a diagnosis if callers wait.

      - alert: MillpondServiceDegraded
        expr: count by (job, pool) (millpond_state{state="degraded"} == 1)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pool }} is degraded on {{ $value }} instance(s)"
          description: The reason is in /health and on the live page.

      - alert: MillpondCallsFailing
        expr: |
          job_pool:millpond_failed_calls:ratio_rate5m > 0.05
          unless on (job, pool) millpond_state{state=~"down|failing"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.pool }} fail"
          description: Look at millpond_call_seconds_count by method and code.

      - alert: MillpondNodeOutOfUse
        expr: |
          count by (job, pool, node) (millpond_node_up == 0 or millpond_node_set_aside == 1)
          unless on (job, pool) millpond_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.node }} of {{ $labels.pool }} gets no callers from {{ $value }} instance(s)"
          description: It cannot be connected to, or its calls fail. Look at its load and its log.

      - alert: MillpondNodeSick
        expr: |
          job_pool_node:millpond_failed_calls:ratio_rate5m > 0.05
          and job_pool_node:millpond_failed_calls:ratio_rate5m
            > on (job, pool) group_left 5 * min by (job, pool) (job_pool_node:millpond_failed_calls:ratio_rate5m)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.node }} of {{ $labels.pool }} fails {{ $value | humanizePercentage }} of its calls"
          description: That is over five times the share of the best node. Look at its log.

      - alert: MillpondCallersTurnedAway
        expr: |
          sum by (job, pool) (rate(millpond_timeouts_total[5m]) + rate(millpond_refused_total[5m])) > 0
          unless on (job, pool) millpond_state{state=~"down|failing"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Callers of {{ $labels.pool }} time out waiting, or are refused"
          description: If leases last as long as usual, raise max. If they last longer, look at the server.

      - alert: MillpondLeasesLeaked
        expr: sum by (job, pool) (increase(millpond_leaks_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Leases of {{ $labels.pool }} were held past leakAfterMs"
          description: Look for an acquire() with no release(). With captureStacks, the log says where it was taken.
