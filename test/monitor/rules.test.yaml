# For `promtool test rules`. In each case one service has the trouble, and `calm` is a near miss that must stay silent.
rule_files: [../../ops/prometheus-rules.yaml]
evaluation_interval: 1m

tests:
  - name: states
    interval: 1m
    input_series:
      - { series: 'millpond_state{job="api", instance="1", pool="a", state="down"}', values: 1x12 }
      - { series: 'millpond_state{job="api", instance="2", pool="a", state="down"}', values: 1x12 }
      - { series: 'millpond_state{job="api", instance="1", pool="b", state="failing"}', values: 1x12 }
      - { series: 'millpond_state{job="api", instance="1", pool="c", state="degraded"}', values: 1x12 }
      - { series: 'millpond_state{job="api", instance="1", pool="calm", state="down"}', values: 0x10 1 }
      - { series: 'millpond_state{job="api", instance="1", pool="calm", state="failing"}', values: 0x12 }
      - { series: 'millpond_state{job="api", instance="1", pool="calm", state="degraded"}', values: 0x4 1x7 }
    alert_rule_test:
      - eval_time: 11m
        alertname: MillpondServiceDown
        exp_alerts:
          - exp_labels: { job: api, pool: a, severity: critical }
            exp_annotations:
              summary: a cannot be reached from 2 instance(s)
              description: The reason in /health has the error of the last connect.
    promql_expr_test:
      - eval_time: 11m
        expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="MillpondServiceDown", pool="a"}', value: 1 }
          - { labels: '{alertname="MillpondServiceFailing", pool="b"}', value: 1 }
          - { labels: '{alertname="MillpondServiceDegraded", pool="c"}', value: 1 }

  - name: failed calls, but not answers, and not twice
    interval: 1m
    input_series:
      - { series: 'millpond_call_seconds_count{job="api", pool="a", code="OK"}', values: 0+90x12 }
      - { series: 'millpond_call_seconds_count{job="api", pool="a", code="CALL_TIMEOUT"}', values: 0+10x12 }
      - { series: 'millpond_call_seconds_count{job="api", pool="b", code="CALL_TIMEOUT"}', values: 0+10x12 }
      - { series: 'millpond_state{job="api", pool="b", state="failing"}', values: 1x12 }
      - { series: 'millpond_call_seconds_count{job="api", pool="calm", code="EXCEPTION"}', values: 0+99x12 }
      - { series: 'millpond_call_seconds_count{job="api", pool="calm", code="SERVER_ERROR"}', values: 0+1x12 }
    promql_expr_test:
      - eval_time: 11m
        expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="MillpondCallsFailing", pool="a"}', value: 1 }
          - { labels: '{alertname="MillpondServiceFailing", pool="b"}', value: 1 }

  - name: a sick node, but none where all fail alike
    interval: 1m
    input_series:
      - { series: 'millpond_node_calls_total{job="api", pool="a", node="good"}', values: 0+100x12 }
      - { series: 'millpond_node_calls_total{job="api", pool="a", node="unused"}', values: 0x12 }
      - { series: 'millpond_node_calls_total{job="api", pool="a", node="sick"}', values: 0+100x12 }
      - {
          series: 'millpond_node_failed_calls_total{job="api", pool="a", node="sick", code="EXCEPTION"}',
          values: 0+30x12,
        }
      - { series: 'millpond_node_calls_total{job="api", pool="calm", node="x"}', values: 0+100x12 }
      - { series: 'millpond_node_calls_total{job="api", pool="calm", node="y"}', values: 0+100x12 }
      - { series: 'millpond_node_calls_total{job="api", pool="calm", node="unused"}', values: 0x12 }
      - {
          series: 'millpond_node_failed_calls_total{job="api", pool="calm", node="x", code="EXCEPTION"}',
          values: 0+30x12,
        }
      - {
          series: 'millpond_node_failed_calls_total{job="api", pool="calm", node="y", code="EXCEPTION"}',
          values: 0+20x12,
        }
    alert_rule_test:
      - eval_time: 11m
        alertname: MillpondNodeSick
        exp_alerts:
          - exp_labels: { job: api, pool: a, node: sick, severity: warning }
            exp_annotations:
              summary: sick of a fails 30% of its calls
              description: That is over five times the share of the best node. Look at its log.

  - name: a node out of use, but not each node of a service that is down
    interval: 1m
    input_series:
      - { series: 'millpond_up{job="api", pool="a"}', values: 1x12 }
      - { series: 'millpond_node_up{job="api", pool="a", node="dead"}', values: 0x12 }
      - { series: 'millpond_node_set_aside{job="api", pool="a", node="dead"}', values: 1x12 }
      - { series: 'millpond_node_up{job="api", pool="a", node="slow"}', values: 1x12 }
      - { series: 'millpond_node_set_aside{job="api", pool="a", node="slow"}', values: 1x12 }
      - { series: 'millpond_node_up{job="api", pool="a", node="good"}', values: 1x12 }
      - { series: 'millpond_up{job="api", pool="calm"}', values: 0x12 }
      - { series: 'millpond_node_up{job="api", pool="calm", node="x"}', values: 0x12 }
    promql_expr_test:
      - eval_time: 11m
        expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="MillpondNodeOutOfUse", node="dead"}', value: 1 }
          - { labels: '{alertname="MillpondNodeOutOfUse", node="slow"}', value: 1 }

  - name: callers turned away for long, but not in one burst; and leaks
    interval: 1m
    input_series:
      - { series: 'millpond_timeouts_total{job="api", pool="a"}', values: 0+1x12 }
      - { series: 'millpond_refused_total{job="api", pool="a"}', values: 0x12 }
      - { series: 'millpond_leaks_total{job="api", pool="b"}', values: 0x5 1x6 }
      - { series: 'millpond_timeouts_total{job="api", pool="calm"}', values: 0x12 }
      - { series: 'millpond_refused_total{job="api", pool="calm"}', values: 0 500x11 }
      - { series: 'millpond_leaks_total{job="api", pool="calm"}', values: 3x12 }
    promql_expr_test:
      - eval_time: 12m
        expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="MillpondCallersTurnedAway", pool="a"}', value: 1 }
          - { labels: '{alertname="MillpondLeasesLeaked", pool="b"}', value: 1 }
