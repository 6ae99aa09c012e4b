# Example Prometheus rules. docs/operations.md says what to do about each, and alerts_test.yaml tests them.
# Scrape each service as a job of its own, so that a healthy one cannot hide another.
groups:
  - name: bonuslab
    rules:
      - alert: GrantsAreLate
        expr: max(ledger_backlog_age_seconds) > 60
        for: 2m
      - alert: ContractIsStalled
        expr: max by (topic, consumer) (ledger_consumer_stalled_seconds) > 60
      - alert: ContractHasNoReplica
        expr: max by (topic, consumer) (ledger_consumer_replicas) == 0 and on (consumer) (ledger_consumer_backlog > 0 or ledger_consumer_retrying > 0)
        for: 10m
      - alert: MessagesAreRetried
        expr: max by (consumer, cause) (ledger_consumer_retrying_age_seconds{cause!~"later|behind"}) > 300
      - alert: MessagesAreParked
        expr: max(ledger_parked) > 0
        for: 10m
      - alert: CallsAreOwed
        expr: min by (consumer) (ledger_consumer_calls_owed) > 0 unless sum by (consumer) (delta(ledger_consumer_calls_owed[5m])) < 0
        for: 15m
      - alert: DatabaseHasLostItsPast
        expr: max by (job) (recovery_losses) > 0
        for: 5m
      - alert: BusLostMessages
        expr: max by (topic) (ledger_missing_messages) > 0
      - alert: BusHasAStrayTable
        expr: max by (topic) (ledger_stray_table) > 0
      - alert: BusIsDown
        expr: min(ledger_bus_up) == 0
        for: 2m
      - alert: LedgerCannotBeRead
        expr: group by (job) (last_over_time(ledger_parked[1d])) unless group by (job) (ledger_parked) or absent(last_over_time(ledger_parked[1d]))
        for: 2m
      - alert: OutboxIsStuck
        expr: max by (job) (outbox_unsent_age_seconds) > 60 or min by (job) (outbox_unsent) > 0 unless sum by (job) (changes(outbox_unsent[5m])) > 0
        for: 2m
      - alert: OutboxHasSetMessagesAside
        expr: max(outbox_set_aside) > 0
      - alert: OutboxCannotBeRead
        expr: group by (job) (last_over_time(outbox_unsent[1d])) unless group by (job) (outbox_unsent) or absent(last_over_time(outbox_unsent[1d]))
        for: 2m
      - alert: RequestsFail
        expr: sum(rate(http_request_duration_seconds_count{status=~"5.."}[5m])) > 0.1
        for: 5m
