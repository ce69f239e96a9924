# Example alerting rules. They assume that the scrape job is named `tracebaton`.
groups:
  - name: tracebaton-workflows
    rules:
      - record: job:tracebaton_workflow_depth:mean10m
        expr: |
          sum by (job) (rate(tracebaton_workflow_depth_sum[10m]))
            / sum by (job) (rate(tracebaton_workflow_depth_count[10m]))

      # Half as deep again as over the day before, and by at least one hop.
      - alert: HandoffDepthRising
        expr: |
          job:tracebaton_workflow_depth:mean10m > 1.5 * (
            sum by (job) (rate(tracebaton_workflow_depth_sum[1d] offset 30m))
              / sum by (job) (rate(tracebaton_workflow_depth_count[1d] offset 30m)))
          and job:tracebaton_workflow_depth:mean10m >= 1 + (
            sum by (job) (rate(tracebaton_workflow_depth_sum[1d] offset 30m))
              / sum by (job) (rate(tracebaton_workflow_depth_count[1d] offset 30m)))
          and sum by (job) (increase(tracebaton_workflow_depth_count[10m])) >= 20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workflows are suddenly deeper than usual

      - alert: AgentsLooping
        expr: sum by (job) (increase(tracebaton_loops_total[10m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Tasks are going round in circles

      - alert: AuthorityExceeded
        expr: |
          sum by (job, kind) (increase(tracebaton_findings_total{severity="error",
            kind=~"unexpected_edge|scope_widening|principal_changed|tool_not_granted"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "An agent went beyond what was allowed: {{ $labels.kind }}"

      - alert: HandoffsSlow
        expr: |
          histogram_quantile(0.95, sum by (job, sender, receiver, le)
            (rate(tracebaton_handoff_latency_seconds_bucket[10m]))) > 15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.receiver }} is slow to take tasks from {{ $labels.sender }}"

      - alert: HandoffsRetried
        expr: |
          sum by (job, sender, receiver) (rate(tracebaton_handoff_retries_total[10m]))
            > 0.2 * sum by (job, sender, receiver) (rate(tracebaton_handoffs_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sender }} often has to retry {{ $labels.receiver }}"

  - name: tracebaton-server
    rules:
      - alert: TracebatonDown
        expr: up{job="tracebaton"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: tracebaton does not answer, so nothing is being watched

      - alert: TracebatonRefusingRecords
        expr: rate(tracebaton_export_requests_total{code="503"}[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: tracebaton is overloaded or out of disk, and exporters will drop records

      - alert: TracebatonDiskFilling
        expr: predict_linear(tracebaton_disk_free_bytes[6h], 24 * 3600) < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The data folder's disk will be full within a day

      - alert: TracebatonRulesRefused
        expr: tracebaton_rules_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rules file has an error, and older rules are in force

      - alert: TracebatonPoliciesRefused
        expr: tracebaton_policies_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A policy file has an error, and older policies are in force

      - alert: TracebatonAlertsUndelivered
        expr: time() - (tracebaton_alert_failing_since_seconds > 0) > 600
        labels: {severity: warning}
        annotations:
          summary: "The alert target {{ $labels.target }} has taken nothing for ten minutes"
