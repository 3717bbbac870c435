# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: Busy without gain fires, and spares an orchestrator that closes its gap or is idle
    interval: 1m
    input_series:
      - series: 'luduan_actions_total{instance="bad",execution="completed",source="live"}'
        values: 0+10x30
      - series: 'luduan_gap_closed_total{instance="bad"}'
        values: 7x30
      - series: 'luduan_evidence_unresolved{instance="bad"}'
        values: 2x30
      - series: 'luduan_actions_total{instance="closing",execution="completed",source="live"}'
        values: 0+10x30
      - series: 'luduan_gap_closed_total{instance="closing"}'
        values: 0+1x30
      - series: 'luduan_evidence_unresolved{instance="closing"}'
        values: 2x30
      - series: 'luduan_actions_total{instance="idle",execution="completed",source="live"}'
        values: 50x30
      - series: 'luduan_gap_closed_total{instance="idle"}'
        values: 7x30
      - series: 'luduan_evidence_unresolved{instance="idle"}'
        values: 2x30
    alert_rule_test:
      - eval_time: 25m
        alertname: LuduanBusyWithoutGain
        exp_alerts:
          - exp_labels: { instance: bad, severity: critical }
            exp_annotations:
              summary: Actions complete, but the evidence gap does not close.

  - name: No workers fires, and spares a short absence
    interval: 1m
    input_series:
      - series: 'luduan_workers{instance="bad"}'
        values: 2x10 0x19
      - series: 'luduan_workers{instance="restart"}'
        values: 2x24 0 2x4
    alert_rule_test:
      - eval_time: 25m
        alertname: LuduanNoWorkers
        exp_alerts:
          - exp_labels: { instance: bad, severity: critical }
            exp_annotations:
              summary: Redis is out of reach, or no worker has this orchestrator's tools.

  - name: Stalled fires, and spares a long queue that moves
    interval: 1m
    input_series:
      - series: 'luduan_queue_depth{instance="bad",queue="bulk"}'
        values: 9x30
      - series: 'luduan_actions_total{instance="bad",execution="completed",source="live"}'
        values: 50x30
      - series: 'luduan_queue_depth{instance="moving",queue="bulk"}'
        values: 9x30
      - series: 'luduan_actions_total{instance="moving",execution="completed",source="live"}'
        values: 0+1x30
    alert_rule_test:
      - eval_time: 25m
        alertname: LuduanStalled
        exp_alerts:
          - exp_labels: { instance: bad, severity: critical }
            exp_annotations:
              summary: Work is queued, and no action has finished for a quarter of an hour.

  - name: Resending fires, and spares one lost worker
    interval: 1m
    input_series:
      - series: 'luduan_resends_total{instance="bad"}'
        values: 0+2x30
      - series: 'luduan_resends_total{instance="once"}'
        values: 0x22 9x7
    alert_rule_test:
      - eval_time: 25m
        alertname: LuduanResending
        exp_alerts:
          - exp_labels: { instance: bad, severity: warning }
            exp_annotations:
              summary: Tasks keep being lost. Look for dying workers or an evicting Redis.

  - name: A sample set aside fires, and then clears
    interval: 1m
    input_series:
      - series: 'luduan_set_aside_total{instance="bad"}'
        values: 0x20 3x9
      - series: 'luduan_set_aside_total{instance="earlier"}'
        values: 0 3x29
    alert_rule_test:
      - eval_time: 25m
        alertname: LuduanSampleSetAside
        exp_alerts:
          - exp_labels: { instance: bad, severity: warning }
            exp_annotations:
              summary: A sample kept killing workers, and was left PARTIAL.

  - name: Sandbox kills fire by their share of the actions
    interval: 1m
    input_series:
      - series: 'luduan_sandbox_kills_total{instance="bad",cause="timeout"}'
        values: 0+2x30
      - series: 'luduan_actions_total{instance="bad",execution="completed",source="live"}'
        values: 0+10x30
      - series: 'luduan_sandbox_kills_total{instance="large",cause="timeout"}'
        values: 0+2x30
      - series: 'luduan_actions_total{instance="large",execution="completed",source="live"}'
        values: 0+1000x30
    alert_rule_test:
      - eval_time: 25m
        alertname: LuduanSandboxKills
        exp_alerts:
          - exp_labels: { instance: bad, severity: warning }
            exp_annotations:
              summary: More than one action in twenty times out or crashes.

  - name: A worker that is cut off fires
    interval: 1m
    input_series:
      - series: 'luduan_worker_connected{instance="bad"}'
        values: 1x10 0x19
      - series: 'luduan_worker_connected{instance="sound"}'
        values: 1x30
    alert_rule_test:
      - eval_time: 25m
        alertname: LuduanWorkerCutOff
        exp_alerts:
          - exp_labels: { instance: bad, severity: warning }
            exp_annotations:
              summary: A worker cannot renew its lease. Redis is out of its reach, or full.
