# Alerts about oddwatch itself. OddwatchWorkerDown expects a job whose name starts with oddwatch.
groups:
  - name: oddwatch
    rules:
      - alert: OddwatchWorkerDown
        expr: up{job=~"oddwatch.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: OddwatchWorkerStalled
        # The second half catches a worker that believes itself well.
        expr: |
          oddwatch_alive == 0
          or (oddwatch_source_lag > 0 and rate(oddwatch_consumed_events_total[10m]) == 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is running but no longer consumes."

      - record: job_monitor:oddwatch_lag:sum
        expr: sum by (job, monitor) (oddwatch_lag)

      - record: job:oddwatch_source_lag:sum
        expr: sum by (job) (oddwatch_source_lag)

      - alert: OddwatchLagGrowing
        expr: |
          (job_monitor:oddwatch_lag:sum > 1000 and deriv(job_monitor:oddwatch_lag:sum[10m]) > 0)
          or (job:oddwatch_source_lag:sum > 1000 and deriv(job:oddwatch_source_lag:sum[10m]) > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.monitor "Intake" }} is falling further behind.'

      - alert: OddwatchDeadLetters
        expr: |
          sum by (job, monitor) (increase(oddwatch_dead_letters_total[10m])) > 0
          or sum by (job) (increase(oddwatch_undecodable_events_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.monitor "Intake" }} sent events to dead letters.'

      - alert: OddwatchMonitorWithoutData
        expr: max by (job, monitor) (oddwatch_monitor_state{state="no data"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }} gets no events, or none with its fields."

      - alert: OddwatchMonitorNotRunning
        expr: max by (job, monitor) (oddwatch_monitor_state{state=~"starting|stalled"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No worker is running all of {{ $labels.monitor }}."

      - alert: OddwatchSinkFailing
        expr: oddwatch_sink_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Alerts are waiting for the sink {{ $labels.sink }}."

      - alert: OddwatchAlertsRejected
        expr: sum by (job, sink) (increase(oddwatch_sink_rejected_total[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The sink {{ $labels.sink }} refused an alert; the log names it."
