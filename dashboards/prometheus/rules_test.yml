# promtool test rules dashboards/prometheus/rules_test.yml
rule_files: [rules.yml]
tests:
  - name: a healthy deployment, and one that is catching up, raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="oddwatch", instance="a"}', values: 1x40}
      - {series: 'up{job="other", instance="z"}', values: 0x40}
      - {series: 'oddwatch_alive{job="oddwatch", instance="a"}', values: 1x40}
      - {series: 'oddwatch_consumed_events_total{job="oddwatch", instance="a"}', values: 0+500x40}
      - {series: 'oddwatch_source_lag{job="oddwatch", instance="a"}', values: 90000-500x40}
      - {series: 'oddwatch_lag{job="oddwatch", monitor="m"}', values: 0+10x40}
      - {series: 'oddwatch_dead_letters_total{job="oddwatch", monitor="m"}', values: 7x40}
      - {series: 'oddwatch_monitor_state{job="oddwatch", monitor="m", state="no data"}', values: 1x3 stale}
      - {series: 'oddwatch_sink_up{job="oddwatch", sink="s"}', values: 1 0 0 1x37}
    promql_expr_test:
      - expr: 'max_over_time(ALERTS{alertstate="firing"}[40m])'
        eval_time: 40m
        exp_samples: []

  - name: workers that are down or stalled
    interval: 1m
    input_series:
      - {series: 'up{job="oddwatch", instance="a"}', values: 1 0x20}
      - {series: 'oddwatch_alive{job="oddwatch", instance="b"}', values: 1 0x20}
      - {series: 'oddwatch_alive{job="oddwatch", instance="c"}', values: 1x20}
      - {series: 'oddwatch_source_lag{job="oddwatch", instance="c"}', values: 50x20}
      - {series: 'oddwatch_consumed_events_total{job="oddwatch", instance="c"}', values: 1 9x20}
      - {series: 'oddwatch_source_lag{job="oddwatch", instance="idle"}', values: 0x20}
      - {series: 'oddwatch_consumed_events_total{job="oddwatch", instance="idle"}', values: 9x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: OddwatchWorkerDown
        exp_alerts:
          - exp_labels: {job: oddwatch, instance: a, severity: critical}
            exp_annotations: {summary: a does not answer.}
      - eval_time: 15m
        alertname: OddwatchWorkerStalled
        exp_alerts:
          - exp_labels: {job: oddwatch, instance: b, severity: critical}
            exp_annotations: {summary: b is running but no longer consumes.}
          - exp_labels: {job: oddwatch, instance: c, severity: critical}
            exp_annotations: {summary: c is running but no longer consumes.}

  - name: growing lag and dead letters, at intake and in a monitor
    interval: 1m
    input_series:
      - {series: 'oddwatch_lag{job="oddwatch", monitor="m", shard="0"}', values: 0+400x30}
      - {series: 'oddwatch_lag{job="oddwatch", monitor="m", shard="1"}', values: 0+400x30}
      - {series: 'oddwatch_source_lag{job="oddwatch"}', values: 0+900x30}
      - {series: 'oddwatch_dead_letters_total{job="oddwatch", monitor="m"}', values: 0x15 1x15}
      - {series: 'oddwatch_undecodable_events_total{job="oddwatch"}', values: 0+3x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: OddwatchLagGrowing
        exp_alerts:
          - exp_labels: {job: oddwatch, monitor: m, severity: warning}
            exp_annotations: {summary: m is falling further behind.}
          - exp_labels: {job: oddwatch, severity: warning}
            exp_annotations: {summary: Intake is falling further behind.}
      - eval_time: 20m
        alertname: OddwatchDeadLetters
        exp_alerts:
          - exp_labels: {job: oddwatch, monitor: m, severity: warning}
            exp_annotations: {summary: m sent events to dead letters.}
          - exp_labels: {job: oddwatch, severity: warning}
            exp_annotations: {summary: Intake sent events to dead letters.}

  - name: monitors and sinks in trouble
    interval: 1m
    input_series:
      - {series: 'oddwatch_monitor_state{job="oddwatch", monitor="m", state="no data"}', values: 1x20}
      - {series: 'oddwatch_monitor_state{job="oddwatch", monitor="g", state="stalled"}', values: 1x20}
      - {series: 'oddwatch_sink_up{job="oddwatch", sink="chat"}', values: 0x20}
      - {series: 'oddwatch_sink_rejected_total{job="oddwatch", sink="chat"}', values: 0x5 1x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: OddwatchMonitorWithoutData
        exp_alerts:
          - exp_labels: {job: oddwatch, monitor: m, severity: warning}
            exp_annotations: {summary: "m gets no events, or none with its fields."}
      - eval_time: 15m
        alertname: OddwatchMonitorNotRunning
        exp_alerts:
          - exp_labels: {job: oddwatch, monitor: g, severity: critical}
            exp_annotations: {summary: No worker is running all of g.}
      - eval_time: 15m
        alertname: OddwatchSinkFailing
        exp_alerts:
          - exp_labels: {job: oddwatch, sink: chat, severity: critical}
            exp_annotations: {summary: Alerts are waiting for the sink chat.}
      - eval_time: 15m
        alertname: OddwatchAlertsRejected
        exp_alerts:
          - exp_labels: {job: oddwatch, sink: chat, severity: critical}
            exp_annotations: {summary: The sink chat refused an alert; the log names it.}
