# For "promtool test rules".
rule_files: [../../share/alerts.yml]
tests:
  - name: three restarts are a crash loop, and the two of an upgrade are not
    interval: 1m
    input_series:
      - {series: 'ledger_uptime_seconds{instance="a"}', values: '500 20 80 10 70 30+60x30'}
      - {series: 'ledger_uptime_seconds{instance="b"}', values: '500 20 80 10+60x30'}
    alert_rule_test:
      - alertname: LedgerCrashLoop
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: a has restarted three times in 15 minutes; see its log}
      - {alertname: LedgerCrashLoop, eval_time: 25m}
  - name: votes are missed if all nodes keep saying so, and not for one restart or one bad link
    interval: 1m
    input_series:
      - {series: 'ledger_validator_votes_total{instance="a",validator="down",outcome="missed"}', values: '0+5x40'}
      - {series: 'ledger_validator_votes_total{instance="b",validator="down",outcome="missed"}', values: '0+5x40'}
      - {series: 'ledger_validator_votes_total{instance="a",validator="restarted",outcome="missed"}', values: '0x10 50 90x30'}
      - {series: 'ledger_validator_votes_total{instance="a",validator="far",outcome="missed"}', values: '0+5x40'}
      - {series: 'ledger_validator_votes_total{instance="b",validator="far",outcome="missed"}', values: '0x40'}
      - {series: 'ledger_validator_votes_total{instance="a",validator="well",outcome="made"}', values: '0+5x40'}
    alert_rule_test:
      - {alertname: LedgerValidatorMissesVotes, eval_time: 20m}
      - alertname: LedgerValidatorMissesVotes
        eval_time: 30m
        exp_alerts:
          - exp_labels: {validator: down, severity: warning}
            exp_annotations: {summary: validator down keeps missing votes; see ledger-ctl validators}
  - name: a disk that fills within days, and one that is almost full
    interval: 1m
    input_series:
      - {series: 'ledger_disk_free_bytes{instance="fast",file="blocks.log"}', values: '90000-30x120'}
      - {series: 'ledger_disk_free_bytes{instance="slow",file="blocks.log"}', values: '90000-10x120'}
      - {series: 'ledger_disk_free_bytes{instance="full",file="index.db"}', values: '4000x120'}
      - {series: 'ledger_disk_size_bytes{instance="slow",file="blocks.log"}', values: '100000x120'}
      - {series: 'ledger_disk_size_bytes{instance="full",file="index.db"}', values: '100000x120'}
    alert_rule_test:
      - alertname: LedgerDiskFilling
        eval_time: 2h
        exp_alerts:
          - exp_labels: {instance: fast, severity: warning}
            exp_annotations: {summary: at this rate the disk of fast is full within three days}
      - alertname: LedgerDiskAlmostFull
        eval_time: 2h
        exp_alerts:
          - exp_labels: {instance: full, severity: critical}
            exp_annotations: {summary: the disk of full is over 95% full; a full one halts the node}
