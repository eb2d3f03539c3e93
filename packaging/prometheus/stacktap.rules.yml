# Alerts on the /metrics of `stacktap serve`. docs/serve.md says how to scrape it.
groups:
  - name: stacktap
    rules:
      # The three alerts on incidents last for an hour after Prometheus first sees an incident's
      # time. increase() would miss one from before the first scrape, or from while the server was
      # down. No clocks are compared, and an alert outlasts its host.
      - alert: StacktapDeadlock
        expr: |
          last_over_time(stacktap_last_incident_timestamp_seconds{kind="deadlock"}[1h])
          unless
            last_over_time(stacktap_last_incident_timestamp_seconds[1h])
            == last_over_time(stacktap_last_incident_timestamp_seconds[7d] offset 1h)
        labels:
          severity: page
        annotations:
          summary: "Deadlock in {{ $labels.target }} on {{ $labels.instance }}"
          description: &dump "Saved at {{ $value | humanizeTimestamp }}. The server's page has the dump."

      - alert: StacktapAbandonedLock
        expr: |
          last_over_time(stacktap_last_incident_timestamp_seconds{kind="abandoned"}[1h])
          unless
            last_over_time(stacktap_last_incident_timestamp_seconds[1h])
            == last_over_time(stacktap_last_incident_timestamp_seconds[7d] offset 1h)
        labels:
          severity: page
        annotations:
          summary: "Abandoned lock in {{ $labels.target }} on {{ $labels.instance }}"
          description: *dump

      - alert: StacktapStall
        expr: |
          last_over_time(stacktap_last_incident_timestamp_seconds{kind="stall"}[1h])
          unless
            last_over_time(stacktap_last_incident_timestamp_seconds[1h])
            == last_over_time(stacktap_last_incident_timestamp_seconds[7d] offset 1h)
        labels:
          severity: warning
        annotations:
          summary: "Stall in {{ $labels.target }} on {{ $labels.instance }}"
          description: *dump

      # No target has a recent window. One alone may simply have ended.
      - alert: StacktapNotRecording
        expr: |
          stacktap_targets
          unless ignoring (target)
            stacktap_last_window_age_seconds
            < 60 + 2 * max_over_time(stacktap_last_window_length_seconds[3h])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "stacktap saves no windows on {{ $labels.instance }}"
          description: "The daemon is down or cannot write, or none of its targets runs."

      # A server that has never answered, as with a wrong token, is known only by its job's name.
      - alert: StacktapServerDown
        expr: |
          up{job="stacktap"} == 0
          or
          up == 0 and last_over_time(stacktap_targets[7d])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Cannot scrape stacktap on {{ $labels.instance }}"
          description: "A deadlock there pages nobody until `stacktap serve` answers again."
