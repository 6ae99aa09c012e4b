# Example Prometheus rules. docs/operations.md says what to do about each.
groups:
  - name: bonuslab
    rules:
      - alert: GrantsAreLate
        expr: max(ledger_backlog_age_seconds) > 60
        for: 2m
      - alert: OutboxIsStuck
        expr: min_over_time(outbox_unsent[5m]) > 1000
      - alert: MessagesAreParked
        expr: max(ledger_parked) > 0
        for: 10m
      - alert: LedgerHasAGap
        expr: max(ledger_gap) > 0
      - alert: LedgerCannotBeRead
        expr: absent(ledger_backlog)
        for: 2m
      - alert: RequestsFail
        expr: sum(rate(http_request_duration_seconds_count{status=~"5.."}[5m])) > 0.1
        for: 5m
