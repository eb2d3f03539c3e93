# Cases for `promtool test rules`, beside a copy of packaging/prometheus/stacktap.rules.yml.
rule_files: [stacktap.rules.yml]
evaluation_interval: 1m

tests:
  - name: a deadlock from long before the first scrape pages for an hour, and a second one again
    interval: 1m
    input_series:
      - series: stacktap_last_incident_timestamp_seconds{instance="db1", target="shop", kind="deadlock"}
        values: _x10 60x89 6000x90
    alert_rule_test:
      - {eval_time: 9m, alertname: StacktapDeadlock}
      - eval_time: 10m
        alertname: StacktapDeadlock
        exp_alerts: &first
          - exp_labels: &shop {severity: page, instance: db1, target: shop, kind: deadlock}
            exp_annotations:
              summary: Deadlock in shop on db1
              description: Saved at 1970-01-01 00:01:00 +0000 UTC. The server's page has the dump.
      - {eval_time: 69m, alertname: StacktapDeadlock, exp_alerts: *first}
      - {eval_time: 71m, alertname: StacktapDeadlock}
      - eval_time: 100m
        alertname: StacktapDeadlock
        exp_alerts:
          - exp_labels: *shop
            exp_annotations:
              summary: Deadlock in shop on db1
              description: Saved at 1970-01-01 01:40:00 +0000 UTC. The server's page has the dump.
      - {eval_time: 161m, alertname: StacktapDeadlock}
      - {eval_time: 10m, alertname: StacktapStall}
      - {eval_time: 10m, alertname: StacktapAbandonedLock}

  - name: an outage of the server neither ends an alert nor repeats it
    interval: 1m
    input_series:
      - series: stacktap_last_incident_timestamp_seconds{instance="db1", target="shop", kind="deadlock"}
        values: 60 stale _x150 60x10
    alert_rule_test:
      - {eval_time: 30m, alertname: StacktapDeadlock, exp_alerts: *first}
      - {eval_time: 155m, alertname: StacktapDeadlock}

  - name: an abandoned lock pages and a stall warns
    interval: 1m
    input_series:
      - series: stacktap_last_incident_timestamp_seconds{instance="db1", target="shop", kind="abandoned"}
        values: 60x5
      - series: stacktap_last_incident_timestamp_seconds{instance="db1", target="shop", kind="stall"}
        values: 60x5
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="StacktapAbandonedLock", severity="page"}', value: 1}
          - {labels: '{alertname="StacktapStall", severity="warning"}', value: 1}

  - name: a dead daemon and an empty store are noticed, but not an ended target or long windows
    interval: 1m
    input_series:
      - {series: 'stacktap_targets{instance="dead"}', values: 1x30}
      - {series: 'stacktap_last_window_age_seconds{instance="dead", target="a"}', values: 5+60x30}
      - {series: 'stacktap_last_window_length_seconds{instance="dead", target="a"}', values: 10x30}
      - {series: 'stacktap_targets{instance="empty"}', values: 0x30}
      - {series: 'stacktap_targets{instance="live"}', values: 2x30}
      - {series: 'stacktap_last_window_age_seconds{instance="live", target="a"}', values: 5+60x30}
      - {series: 'stacktap_last_window_length_seconds{instance="live", target="a"}', values: 10x30}
      - {series: 'stacktap_last_window_age_seconds{instance="live", target="b"}', values: 5x30}
      - {series: 'stacktap_last_window_length_seconds{instance="live", target="b"}', values: 10x30}
      - {series: 'stacktap_targets{instance="hourly"}', values: 1x30}
      - {series: 'stacktap_last_window_age_seconds{instance="hourly", target="a"}', values: 5+60x30}
      - {series: 'stacktap_last_window_length_seconds{instance="hourly", target="a"}', values: 3600x30}
    promql_expr_test:
      - eval_time: 8m
        expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples: &silent
          - {labels: '{alertname="StacktapNotRecording", instance="dead"}', value: 1}
          - {labels: '{alertname="StacktapNotRecording", instance="empty"}', value: 1}
      - {eval_time: 30m, expr: *firing, exp_samples: *silent}

  - name: a server that stops or never answers is noticed, but not another exporter
    interval: 1m
    input_series:
      - {series: 'up{job="profiles", instance="stopped"}', values: 1 0x10}
      - {series: 'stacktap_targets{job="profiles", instance="stopped"}', values: 1 stale}
      - {series: 'up{job="stacktap", instance="never"}', values: 0x10}
      - {series: 'up{job="node", instance="other"}', values: 0x10}
    promql_expr_test:
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="StacktapServerDown", instance="stopped"}', value: 1}
          - {labels: '{alertname="StacktapServerDown", instance="never"}', value: 1}
