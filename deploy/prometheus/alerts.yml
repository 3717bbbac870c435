groups:
  - name: luduan
    rules:
      - alert: LuduanBusyWithoutGain
        expr: >-
          sum by (instance) (increase(luduan_actions_total{execution="completed"}[10m])) > 20
          and on (instance) increase(luduan_gap_closed_total[10m]) == 0
          and on (instance) luduan_evidence_unresolved > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Actions complete, but the evidence gap does not close.

      - alert: LuduanNoWorkers
        expr: luduan_workers == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Redis is out of reach, or no worker has this orchestrator's tools.

      - alert: LuduanStalled
        expr: >-
          sum by (instance) (luduan_queue_depth) > 0
          unless on (instance) sum by (instance) (increase(luduan_actions_total[10m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Work is queued, and no action has finished for a quarter of an hour.

      - alert: LuduanResending
        expr: increase(luduan_resends_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Tasks keep being lost. Look for dying workers or an evicting Redis.

      - alert: LuduanSampleSetAside
        expr: increase(luduan_set_aside_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A sample kept killing workers, and was left PARTIAL.

      - alert: LuduanSandboxKills
        expr: >-
          sum by (instance) (rate(luduan_sandbox_kills_total[10m]))
          > 0.05 * sum by (instance) (rate(luduan_actions_total{source="live"}[10m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than one action in twenty times out or crashes.

      - alert: LuduanWorkerCutOff
        expr: luduan_worker_connected == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A worker cannot renew its lease. Redis is out of its reach, or full.
