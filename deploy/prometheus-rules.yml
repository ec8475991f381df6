# For daemons that are scraped as the job "iolens".
groups:
  - name: iolens
    rules:
      - record: instance_device_op:iolens_block_latency_seconds:p99_5m
        expr: histogram_quantile(0.99, sum by (instance, device, op, le) (rate(iolens_block_latency_seconds_bucket[5m])))

      - alert: IolensIoErrors
        expr: increase(iolens_block_errors_total{op=~"read|write|flush"}[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.op }} requests fail on {{ $labels.device }} of {{ $labels.instance }}"

      # Not needed where daemons send their alerts, with the evidence, to Alertmanager themselves.
      - alert: IolensRuleFiring
        expr: iolens_alerts_firing > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.rule }} is firing on {{ $labels.instance }}: run iolens alerts"

      - alert: IolensDown
        expr: up{job="iolens"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "iolensd does not answer on {{ $labels.instance }}"

      - alert: IolensEventStopped
        expr: iolens_event_on == 0 and max_over_time(iolens_event_on[1d]) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.event }} is no longer measured on {{ $labels.instance }}: run iolens status"

      - alert: IolensOverHookCap
        expr: avg_over_time(iolens_hook_cpu_ratio[15m]) > iolens_hook_cap_ratio
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The hooks take more than their cap on {{ $labels.instance }}: run iolens status"

      - alert: IolensHistoryNotWritten
        expr: iolens_history_writable == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "History is not being written on {{ $labels.instance }}: run iolens status"

      - alert: IolensTlsNeedsAttention
        expr: iolens_tls_files_valid == 0 or iolens_tls_expiry_timestamp_seconds - time() < 14 * 86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The TLS files on {{ $labels.instance }} are bad, or expire soon: run iolens status"

      - alert: IolensNotShipping
        expr: iolens_fleet_shipping == 0 or iolens_fleet_backlog > 30
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Profiles of {{ $labels.instance }} do not reach the fleet store: run iolens status"
