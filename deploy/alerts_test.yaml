# promtool test rules alerts_test.yaml
# A series has one value a minute: "0+60x20" starts at 0 and rises by 60, 20 times.
rule_files: [alerts.yaml]
tests:
  - name: healthy services raise nothing, also while they work off a resend and calls
    interval: 1m
    input_series:
      - { series: ledger_backlog_age_seconds, values: 1x30 }
      - { series: ledger_parked, values: 0x30 }
      - { series: recovery_losses, values: 0x30 }
      - { series: ledger_bus_up, values: 1x30 }
      - { series: 'ledger_missing_messages{topic="t"}', values: 0x30 }
      - { series: 'ledger_stray_table{topic="t"}', values: 0x30 }
      - { series: 'ledger_consumer_replicas{topic="t",consumer="c@1"}', values: 2x30 }
      - { series: 'ledger_consumer_backlog{topic="t",consumer="c@1"}', values: 900x30 }
      - { series: 'ledger_consumer_stalled_seconds{topic="t",consumer="c@1"}', values: 1x30 }
      - { series: 'ledger_consumer_calls_owed{topic="t",consumer="c@1"}', values: 9000-200x30 }
      - { series: outbox_unsent, values: 900000-20000x30 }
      - { series: outbox_unsent_age_seconds, values: 0x30 }
      - { series: outbox_set_aside, values: 0x30 }
      - { series: 'http_request_duration_seconds_count{status="201"}', values: 0+600x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 25m, exp_samples: [] }

  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - { series: ledger_backlog_age_seconds, values: 0+60x30 }
      - { series: ledger_parked, values: 1x30 }
      - { series: recovery_losses, values: 1x30 }
      - { series: ledger_bus_up, values: 0x30 }
      - { series: 'ledger_missing_messages{topic="t"}', values: 3x30 }
      - { series: 'ledger_stray_table{topic="t"}', values: 1x30 }
      - { series: 'ledger_consumer_replicas{topic="t",consumer="stopped@1"}', values: 0x30 }
      - { series: 'ledger_consumer_backlog{topic="t",consumer="stopped@1"}', values: 5x30 }
      - { series: 'ledger_consumer_stalled_seconds{topic="t",consumer="c@1"}', values: 0+60x30 }
      - { series: 'ledger_consumer_calls_owed{topic="t",consumer="c@1"}', values: 1+5x30 }
      - { series: 'ledger_consumer_retrying_age_seconds{consumer="c@1",cause="failed"}', values: 0+60x30 }
      - { series: 'ledger_consumer_retrying_age_seconds{consumer="c@1",cause="later"}', values: 0+60x30 }
      - { series: outbox_unsent, values: 1x30 }
      - { series: outbox_unsent_age_seconds, values: 0+60x30 }
      - { series: outbox_set_aside, values: 1x30 }
      - { series: 'http_request_duration_seconds_count{status="503"}', values: 0+60x30 }
    alert_rule_test:
      - { eval_time: 25m, alertname: GrantsAreLate, exp_alerts: [{}] }
      - { eval_time: 25m, alertname: ContractIsStalled, exp_alerts: [{ exp_labels: { topic: t, consumer: c@1 } }] }
      - { eval_time: 25m, alertname: ContractHasNoReplica, exp_alerts: [{ exp_labels: { topic: t, consumer: stopped@1 } }] }
      - { eval_time: 25m, alertname: MessagesAreRetried, exp_alerts: [{ exp_labels: { consumer: c@1, cause: failed } }] }
      - { eval_time: 25m, alertname: MessagesAreParked, exp_alerts: [{}] }
      - { eval_time: 25m, alertname: CallsAreOwed, exp_alerts: [{ exp_labels: { consumer: c@1 } }] }
      - { eval_time: 25m, alertname: DatabaseHasLostItsPast, exp_alerts: [{}] }
      - { eval_time: 25m, alertname: BusLostMessages, exp_alerts: [{ exp_labels: { topic: t } }] }
      - { eval_time: 25m, alertname: BusHasAStrayTable, exp_alerts: [{ exp_labels: { topic: t } }] }
      - { eval_time: 25m, alertname: BusIsDown, exp_alerts: [{}] }
      - { eval_time: 25m, alertname: OutboxIsStuck, exp_alerts: [{}] }
      - { eval_time: 25m, alertname: OutboxHasSetMessagesAside, exp_alerts: [{}] }
      - { eval_time: 25m, alertname: RequestsFail, exp_alerts: [{}] }

  - name: a resend that does not move is stuck too
    interval: 1m
    input_series:
      - { series: outbox_unsent, values: 500x30 }
      - { series: outbox_unsent_age_seconds, values: 0x30 }
    alert_rule_test:
      - { eval_time: 25m, alertname: OutboxIsStuck, exp_alerts: [{}] }

  - name: both services stop
    interval: 1m
    input_series:
      - { series: ledger_parked, values: 0x5 stale }
      - { series: outbox_unsent, values: 0x5 stale }
    alert_rule_test:
      - { eval_time: 10m, alertname: LedgerCannotBeRead, exp_alerts: [{}] }
      - { eval_time: 10m, alertname: OutboxCannotBeRead, exp_alerts: [{}] }

  - name: a healthy service hides no other
    interval: 1m
    input_series:
      - { series: 'outbox_unsent{job="bonus"}', values: 0x30 }
      - { series: 'outbox_unsent{job="registration"}', values: 0x5 stale }
      - { series: 'outbox_unsent{job="referrals"}', values: 500x30 }
      - { series: 'ledger_parked{job="bonus"}', values: 0x5 stale }
      - { series: 'ledger_parked{job="referrals"}', values: 0x30 }
    alert_rule_test:
      - { eval_time: 25m, alertname: OutboxCannotBeRead, exp_alerts: [{ exp_labels: { job: registration } }] }
      - { eval_time: 25m, alertname: OutboxIsStuck, exp_alerts: [{ exp_labels: { job: referrals } }] }
      - { eval_time: 25m, alertname: LedgerCannotBeRead, exp_alerts: [{ exp_labels: { job: bonus } }] }
