rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - name: depth rises from 2 to 5 in one job, and only traffic rises in the other
    interval: 1m
    input_series:
      - series: tracebaton_workflow_depth_count{job="deeper"}
        values: 0+10x140
      - series: tracebaton_workflow_depth_sum{job="deeper"}
        values: 0+20x120 2450+50x19
      - series: tracebaton_workflow_depth_count{job="busier"}
        values: 0+10x120 1300+100x19
      - series: tracebaton_workflow_depth_sum{job="busier"}
        values: 0+20x120 2600+200x19
    alert_rule_test:
      - {eval_time: 119m, alertname: HandoffDepthRising, exp_alerts: []}
      - eval_time: 135m
        alertname: HandoffDepthRising
        exp_alerts:
          - exp_labels: {job: deeper, severity: warning}
            exp_annotations: {summary: Workflows are suddenly deeper than usual}
