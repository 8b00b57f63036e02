# Alert rules for Prometheus, for a scrape job named "ledgerkit". See ledgerkit-operations(7).
groups:
  - name: ledgerkit
    rules:
      - alert: LedgerNodeDown
        expr: up{job="ledgerkit"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: LedgerHalted
        expr: ledger_health{state="halted"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has halted; ledger-ctl health gives the reason"
      - alert: LedgerCannotDecide
        expr: ledger_health{state=~"alone|no-quorum"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is {{ $labels.state }}; run ledger-ctl why"
      - alert: LedgerBehind
        expr: ledger_health{state="behind"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not caught up in ten minutes"
      - alert: LedgerValidatorNotVoting
        expr: ledger_role{role="voting"} == 0 and ignoring (role) ledger_is_validator == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is a validator but does not vote; run ledger-ctl why"
      - alert: LedgerKeyUsedElsewhere
        expr: ledger_role{role="key-used-elsewhere"} == 1
        labels: {severity: critical}
        annotations:
          summary: "another node signs with the key of {{ $labels.instance }}"
      - alert: LedgerSignerDown
        expr: ledger_signer_down == 1 or increase(ledger_signer_failures_total[5m]) > 5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "the signer of {{ $labels.instance }} is down or keeps failing; run ledger-ctl why"
      - alert: LedgerSignerRefuses
        expr: increase(ledger_signer_refusals_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has asked its signer for what it may not sign; see its log"
      - alert: LedgerValidatorMissing
        expr: max by (validator) (ledger_validator_present) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "no node has heard validator {{ $labels.validator }} lately"
      - alert: LedgerDoubleSigning
        expr: delta(ledger_offences[1h]) > 0 or delta(ledger_rivals[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "a validator has signed twice; see ledger-ctl evidence on {{ $labels.instance }}"
      - alert: LedgerEngineRestarted
        expr: increase(ledger_engine_restarts_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "a write has failed on {{ $labels.instance }}; check its log and its disk"
      - alert: LedgerIndexLagging
        expr: ledger_height - ledger_indexed_height > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "lookups on {{ $labels.instance }} may answer 503, as its index lags"
      - alert: LedgerCrashLoop
        expr: resets(ledger_uptime_seconds[15m]) >= 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has restarted three times in 15 minutes; see its log"
      # It takes every node's word, so that one bad link blames nobody, and outwaits one restart.
      - alert: LedgerValidatorMissesVotes
        expr: min by (validator) (increase(ledger_validator_votes_total{outcome="missed"}[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "validator {{ $labels.validator }} keeps missing votes; see ledger-ctl validators"
      - alert: LedgerDiskFilling
        expr: min by (instance) (predict_linear(ledger_disk_free_bytes[6h], 3 * 86400)) < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "at this rate the disk of {{ $labels.instance }} is full within three days"
      - alert: LedgerDiskAlmostFull
        expr: min by (instance) (ledger_disk_free_bytes / ledger_disk_size_bytes) < 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "the disk of {{ $labels.instance }} is over 95% full; a full one halts the node"
