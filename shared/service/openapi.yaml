# The routes that the shared packages give a service. Service.OpenAPI adds those that it has to its own.
openapi: 3.0.3
info:
  title: Shared routes
  version: "1"
security:
  - token: []
paths:
  /admin/status:
    get:
      summary: Each contract, how far behind it is and how much is parked.
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/evidence:
    get:
      summary: What happened to a message (source and id), or to a user's.
      parameters:
        - {name: source, in: query, schema: {type: string}}
        - {name: id, in: query, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
        - {name: after, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {type: object, required: [items, next], properties: {items: {type: array, items: {$ref: "#/components/schemas/Evidence"}}, next: {type: integer, nullable: true}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/parked:
    get:
      summary: The open parked items.
      parameters:
        - {$ref: "#/components/parameters/consumer"}
        - {$ref: "#/components/parameters/decision"}
        - {$ref: "#/components/parameters/match"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {name: after, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {type: object, required: [items, next], properties: {items: {type: array, items: {$ref: "#/components/schemas/Parked"}}, next: {type: integer, nullable: true}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/parked-summary:
    get:
      summary: The open parked items, counted by reason.
      parameters:
        - {$ref: "#/components/parameters/consumer"}
        - {$ref: "#/components/parameters/decision"}
        - {$ref: "#/components/parameters/match"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ParkedSummary"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/parked/decide:
    post:
      summary: Discard or resolve all the items that a filter chooses.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/DecideParked"}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {$ref: "#/components/schemas/ParkedSummary"}, error: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/parked/{number}:
    get:
      summary: One item with its bytes.
      parameters:
        - {name: number, in: path, required: true, schema: {type: integer}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ParkedMessage"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/parked/discard:
    post:
      summary: Give up items for good.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [numbers, reason, by], properties: {numbers: {type: array, items: {type: integer}}, reason: {type: string}, by: {type: string}}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Operation"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/parked/resolve:
    post:
      summary: Say whether an external call went out.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [number, as, reason, by], properties: {number: {type: integer}, as: {type: string, enum: [sent, not-sent]}, reason: {type: string}, by: {type: string}}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Operation"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/replay:
    post:
      summary: Have one consumer process kept messages again.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Replay"}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {$ref: "#/components/schemas/Replayed"}, error: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/rewind:
    post:
      summary: Read the bus again from its start; 409 if a gap needs messages that were pruned.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [reason, by], properties: {reason: {type: string}, by: {type: string}, without_pruned: {type: boolean}}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Operation"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/retry:
    post:
      summary: Try at once what waits for a retry. A consumer or a user narrows that.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [reason, by], properties: {consumer: {type: string}, user: {type: string}, reason: {type: string}, by: {type: string}}}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {$ref: "#/components/schemas/Operation"}, error: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/retire:
    post:
      summary: Stop queueing for a contract that no replica runs; 409 if one does, or if its queue has messages and drop is not set.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [consumer, reason, by], properties: {consumer: {type: string}, drop: {type: boolean}, reason: {type: string}, by: {type: string}}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Operation"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/holes/clear:
    post:
      summary: Stop reporting the messages that the bus has lost.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [reason, by], properties: {reason: {type: string}, by: {type: string}}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Operation"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/recover:
    post:
      summary: Go on without what a restore has lost for good. 409 while the service is catching up by itself.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [accept_loss, reason, by], properties: {accept_loss: {type: boolean}, reason: {type: string}, by: {type: string}}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Operation"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/prune:
    post:
      summary: Remove what is old and no longer needed.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Prune"}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {$ref: "#/components/schemas/Pruned"}, error: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/audit:
    post:
      summary: Hold each stream's state against its events, and perhaps rebuild it.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, properties: {repair: {type: boolean}, reason: {type: string}, by: {type: string}}}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {type: array, items: {$ref: "#/components/schemas/StreamsReport"}}, error: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/forget:
    post:
      summary: Remove a person's data; 404 for an unknown user. Registration also tells the other services.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Forget"}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {$ref: "#/components/schemas/Forgotten"}, error: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/operations:
    get:
      summary: What operators have done.
      parameters:
        - {name: after, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {type: object, required: [items, next], properties: {items: {type: array, items: {$ref: "#/components/schemas/Operation"}}, next: {type: integer, nullable: true}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/projections:
    get:
      summary: The versions of each projection.
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Projection"}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/projections/diff:
    post:
      summary: Compare two versions.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [a, b], properties: {a: {type: string}, b: {type: string}}}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {$ref: "#/components/schemas/Diff"}, error: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/projections/switch:
    post:
      summary: Move readers to another version.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [consumer, reason, by], properties: {consumer: {type: string}, reason: {type: string}, by: {type: string}}}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {type: object, required: [active, unreadable], properties: {active: {type: string}, unreadable: {type: integer}}}, error: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/outbox:
    get:
      summary: How many messages wait for the bus, those that it refuses, and those that the database has lost.
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Outbox"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/outbox/resend:
    post:
      summary: Send messages again.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Resend"}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {type: object, required: [messages, dry_run], properties: {messages: {type: integer}, dry_run: {type: boolean}, gone: {type: array, items: {type: string}}}}, error: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
  /healthz:
    get:
      summary: The process is alive.
      security: []
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Health"}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      summary: The service can do its work; 503 if not.
      security: []
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Health"}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      summary: Prometheus metrics.
      security: []
      responses:
        "200":
          description: The answer.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /asyncapi.yaml:
    get:
      summary: The messages that the service reads and publishes, as AsyncAPI 3.
      security: []
      responses:
        "200":
          description: YAML.
  /openapi.yaml:
    get:
      summary: This file.
      security: []
      responses:
        "200":
          description: The answer.
          content:
            application/yaml:
              schema: {type: object}
        default: {$ref: "#/components/responses/Problem"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    consumer: {name: consumer, in: query, description: "A contract, or without its @ all of its versions.", schema: {type: string}}
    decision: {name: decision, in: query, schema: {$ref: "#/components/schemas/Decision"}}
    match: {name: match, in: query, description: Text that the reason holds., schema: {type: string}}
    since: {name: since, in: query, schema: {type: string}}
    until: {name: until, in: query, schema: {type: string}}
  responses:
    Problem:
      description: Why the request failed.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
  schemas:
    StreamsReport:
      type: object
      additionalProperties: false
      required: [table, streams, mismatched, corrected]
      properties:
        table: {type: string}
        streams: {type: integer}
        mismatched: {type: integer}
        corrected: {type: integer}
        findings: {type: array, items: {type: object, required: [stream, fault], properties: {stream: {type: string}, fault: {type: string}}}}
    Outbox:
      type: object
      additionalProperties: false
      required: [unsent, unsent_age_seconds, set_aside]
      properties:
        unsent: {type: integer}
        unsent_age_seconds: {type: number}
        set_aside: {type: integer}
        sweeps: {type: integer, description: Forgotten users whose messages have yet to be taken off the bus. They count as unsent too.}
        lost: {type: integer, description: "Messages that the database has sent and then lost, and whose effect is not back."}
        lost_messages: {type: array, description: "The first 10,000.", items: {type: object, required: [topic, subject], properties: {topic: {type: string}, subject: {type: string}}}}
        catching_up: {type: boolean}
        closed: {type: boolean}
        bus_setting: {type: string, description: A setting of the bus that must change.}
        losses: {type: array, items: {type: string}}
        next_timer: {type: string, format: date-time}
        refused: {type: array, items: {type: object, required: [number, topic, subject, reason], properties: {number: {type: integer}, topic: {type: string}, subject: {type: string}, reason: {type: string}}}}
    Resend:
      type: object
      required: [reason, by]
      properties:
        reason: {type: string}
        by: {type: string}
        all: {type: boolean}
        user: {type: string}
        since: {type: string, nullable: true}
        dry_run: {type: boolean}
    Prune:
      type: object
      required: [older_than, reason, by]
      properties:
        older_than: {type: string, example: 720h}
        reason: {type: string}
        by: {type: string}
        dry_run: {type: boolean}
    Pruned:
      type: object
      additionalProperties: false
      required: [before, dry_run, parts]
      properties:
        before: {type: string, format: date-time}
        dry_run: {type: boolean}
        parts: {type: array, items: {type: object, required: [what, removed, kept], properties: {what: {type: string}, removed: {type: integer}, kept: {type: integer}, why: {type: string}}}}
    Forget:
      type: object
      required: [user, reason, by]
      properties:
        user: {type: string, format: uuid}
        items: {type: array, items: {type: integer}, description: Doubtful items that are about this user.}
        reason: {type: string}
        by: {type: string}
    Forgotten:
      type: object
      additionalProperties: false
      required: [user, rows, bus_messages]
      properties:
        user: {type: string, format: uuid}
        rows: {type: integer}
        bus_messages: {type: integer}
        doubtful: {type: array, items: {type: integer}, description: Parked items that nobody can read and that mention the user. They are kept.}
        unread: {type: integer, description: Messages that stay on the bus because other groups have yet to read them and only this service has forgotten the user.}
        unsent: {type: boolean, description: The event user.forgotten has yet to reach the bus.}
        groups:
          description: Only from the service that publishes user.forgotten. Each group on the bus.
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, read, subscribed]
            properties:
              name: {type: string}
              read: {type: boolean}
              subscribed: {type: boolean, description: False if the group has never looked for the event.}
    Operation:
      type: object
      additionalProperties: false
      required: [id, kind, detail, by, reason, at]
      properties:
        number: {type: integer}
        id: {type: string, format: uuid}
        kind: {type: string}
        detail: {type: string}
        by: {type: string}
        reason: {type: string}
        at: {type: string, format: date-time}
        gone: {type: array, items: {type: string}, description: Only in the answer to a rewind.}
        dropped: {type: integer, description: Only in the answer to retire.}
        deliveries: {type: integer, description: Only in the answer to retry.}
        calls: {type: integer, description: Only in the answer to retry.}
    Health:
      type: object
      additionalProperties: false
      required: [status]
      properties:
        status: {type: string}
        bus: {type: string}
    Problem:
      type: object
      additionalProperties: false
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
    Status:
      type: object
      additionalProperties: false
      required: [backlog, backlog_age_seconds, parked, calls_owed, gap, stalled_seconds, missing_messages, retrying, retries_due, unattended, contracts]
      properties:
        backlog: {type: integer}
        backlog_age_seconds: {type: number}
        parked: {type: integer}
        calls_owed: {type: integer}
        gap: {type: boolean}
        stalled_seconds: {type: number}
        missing_messages: {type: integer}
        retrying: {type: integer, description: "Deliveries that wait for another try. Each contract's count stops at 1,000."}
        retries_due: {type: integer, description: Those of running contracts whose time has come.}
        unattended: {type: integer, description: Messages that wait for a contract that no replica runs.}
        contracts: {type: array, items: {$ref: "#/components/schemas/Contract"}}
        retries: {type: array, items: {$ref: "#/components/schemas/Retry"}, description: "Of each contract, the three that are due first."}
        warnings: {type: array, items: {type: string}}
        gone: {type: array, items: {type: string}}
        catching_up: {type: boolean, description: The database is or may be behind the bus.}
        closed: {type: boolean, description: Requests that write get 503.}
        bus_setting: {type: string, description: A setting of the bus that must change.}
        losses: {type: array, items: {type: string}, description: "What the database has lost, and what to do."}
    Contract:
      type: object
      additionalProperties: false
      required: [consumer, topic, state, replicas, backlog, queued, retrying, retries_due, backlog_age_seconds, stalled_seconds, parked, calls_owed]
      properties:
        consumer: {type: string}
        topic: {type: string}
        state: {type: string, enum: [running, stopped, retired]}
        replicas: {type: integer}
        backlog: {type: integer}
        queued: {type: integer}
        retrying: {type: integer}
        retries_due: {type: integer}
        backlog_age_seconds: {type: number}
        stalled_seconds: {type: number}
        parked: {type: integer}
        calls_owed: {type: integer}
        unguarded: {type: boolean}
        trouble: {type: string}
    Retry:
      type: object
      additionalProperties: false
      required: [consumer, source, id, type, subject, cause, reason, failed_attempts, since, next]
      properties:
        consumer: {type: string}
        source: {type: string}
        id: {type: string}
        type: {type: string}
        subject: {type: string}
        cause: {type: string, enum: [failed, locked, interrupted, later, behind]}
        reason: {type: string}
        failed_attempts: {type: integer}
        since: {type: string, format: date-time}
        next: {type: string, format: date-time}
    Decision:
      type: string
      enum:
        - effect-recorded
        - duplicate-or-replay-suppressed
        - effect-already-present
        - left-to-another-contract
        - contract-update-required
        - envelope-rejected
        - payload-rejected
        - identity-conflict
        - handler-failed
        - manual-decision-required
        - retrying
        - dropped-when-retired
    Evidence:
      type: object
      additionalProperties: false
      required: [number, consumer, source, id, type, schema_version, result_version, delivery_kind, decision, reason, at, operation]
      properties:
        number: {type: integer}
        consumer: {type: string}
        source: {type: string}
        id: {type: string}
        type: {type: string}
        schema_version: {type: integer, nullable: true}
        result_version: {type: integer, nullable: true}
        delivery_kind: {type: string, enum: [initial-delivery, duplicate-delivery, controlled-replay, historical-replay]}
        decision: {$ref: "#/components/schemas/Decision"}
        reason: {type: string}
        at: {type: string, format: date-time}
        operation: {nullable: true, allOf: [{$ref: "#/components/schemas/Operation"}]}
        retry: {$ref: "#/components/schemas/Retry"}
    Parked:
      type: object
      additionalProperties: false
      required: [number, consumer, source, id, decision, reason, state, at]
      properties:
        number: {type: integer}
        consumer: {type: string}
        source: {type: string}
        id: {type: string}
        decision: {$ref: "#/components/schemas/Decision"}
        reason: {type: string}
        state: {type: string, enum: [open, settled, discarded]}
        at: {type: string, format: date-time}
    ParkedSummary:
      type: object
      additionalProperties: false
      required: [items, reasons]
      properties:
        items: {type: integer}
        reasons: {type: array, items: {type: object, required: [items, consumer, decision, reason], properties: {items: {type: integer}, consumer: {type: string}, decision: {$ref: "#/components/schemas/Decision"}, reason: {type: string}}}}
        dry_run: {type: boolean}
    DecideParked:
      type: object
      required: [as, reason, by]
      properties:
        as: {type: string, enum: [discarded, sent, not-sent]}
        consumer: {type: string}
        decision: {type: string}
        match: {type: string}
        since: {type: string, nullable: true}
        until: {type: string, nullable: true}
        all: {type: boolean}
        dry_run: {type: boolean}
        reason: {type: string}
        by: {type: string}
    ParkedMessage:
      type: object
      additionalProperties: false
      required: [number, consumer, source, id, decision, reason, state, at, size, payload_base64, owner]
      properties:
        number: {type: integer}
        consumer: {type: string}
        source: {type: string}
        id: {type: string}
        decision: {$ref: "#/components/schemas/Decision"}
        reason: {type: string}
        state: {type: string, enum: [open, settled, discarded]}
        at: {type: string, format: date-time}
        size: {type: integer}
        payload_base64: {type: string, format: byte}
        owner: {type: string}
    Replay:
      type: object
      required: [consumer, reason, by]
      properties:
        consumer: {type: string}
        reason: {type: string}
        by: {type: string}
        source: {type: string}
        id: {type: string}
        user: {type: string}
        parked: {type: boolean}
        all: {type: boolean}
        since: {type: string, nullable: true}
        until: {type: string, nullable: true}
        rate: {type: integer}
        dry_run: {type: boolean}
    Replayed:
      type: object
      additionalProperties: false
      required: [consumer, effect, dry_run, decisions]
      properties:
        consumer: {type: string}
        effect: {type: string, enum: [local, projection, external]}
        dry_run: {type: boolean}
        decisions: {type: object, additionalProperties: {type: integer}}
        gone: {type: array, items: {type: string}}
        would_take_effect: {type: array, items: {type: object, required: [source, id, user], properties: {source: {type: string}, id: {type: string}, user: {type: string}}}}
    Projection:
      type: object
      additionalProperties: false
      required: [consumer, result_version, enabled, active, rows]
      properties:
        consumer: {type: string}
        result_version: {type: integer}
        enabled: {type: boolean}
        active: {type: boolean}
        rows: {type: integer}
    Diff:
      type: object
      additionalProperties: false
      required: [missing_in_a, missing_in_b, differing, rows]
      properties:
        missing_in_a: {type: integer}
        missing_in_b: {type: integer}
        differing: {type: integer}
        rows: {type: array, items: {type: object, required: [key, a, b], properties: {key: {type: string}, a: {type: object, nullable: true}, b: {type: object, nullable: true}}}}
