openapi: 3.0.3
info:
  title: Bonus Lab registration
  version: "1"
security:
  - token: []
paths:
  /users:
    post:
      summary: Register a user. 409 if the mailbox is taken, however it is spelt; 422 if the key was used with another body.
      security: []
      parameters:
        - {name: Idempotency-Key, in: header, required: false, schema: {type: string, maxLength: 512}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Form"}
      responses:
        "201":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/User"}
        default: {$ref: "#/components/responses/Problem"}
  /users/{id}:
    get:
      summary: One user.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string, format: uuid}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/User"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/outbox:
    get:
      summary: How many messages wait for the bus, and those that it refuses.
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
  /admin/announce:
    post:
      summary: After a cutover, send user.registered for each user who has none.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [all, reason, by], properties: {all: {type: boolean}, reason: {type: string}, by: {type: string}, rate: {type: integer}, dry_run: {type: boolean}}}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {type: object, required: [users, announced, dry_run], properties: {users: {type: integer}, announced: {type: integer}, dry_run: {type: boolean}}}, error: {$ref: "#/components/schemas/Problem"}}}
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
  /admin/forget:
    post:
      summary: Remove a person's data; 404 for an unknown user, 409 while a message about them waits.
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
  responses:
    Problem:
      description: Why the request failed.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
  schemas:
    Form:
      type: object
      required: [email]
      properties:
        email: {type: string}
        name: {type: string, nullable: true}
        referral_code: {type: string, nullable: true}
    User:
      type: object
      additionalProperties: false
      required: [id, email, name, referral_code, registered_at]
      properties:
        id: {type: string, format: uuid}
        email: {type: string}
        name: {type: string, nullable: true}
        referral_code: {type: string, nullable: true}
        registered_at: {type: string, format: date-time}
    Outbox:
      type: object
      additionalProperties: false
      required: [unsent, unsent_age_seconds, set_aside]
      properties:
        unsent: {type: integer}
        unsent_age_seconds: {type: number}
        set_aside: {type: integer}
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
