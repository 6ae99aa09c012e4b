# The service's own routes. GET /openapi.yaml adds those of the shared packages.
openapi: 3.0.3
info:
  title: Bonus Lab bonus
  version: "1"
security:
  - token: []
paths:
  /accounts/{user_id}:
    get:
      summary: An account, now or as it was at a time; 404 before its first grant.
      security: [{}, {token: []}]
      parameters:
        - {name: user_id, in: path, required: true, schema: {type: string, format: uuid}}
        - {name: at, in: query, description: "A time, such as 2026-01-05T10:00:00Z. It needs the admin token or the spend token.", schema: {type: string}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Account"}
        default: {$ref: "#/components/responses/Problem"}
  /accounts/{user_id}/events:
    get:
      summary: The account's events, oldest first. The spend token opens it too.
      parameters:
        - {name: user_id, in: path, required: true, schema: {type: string, format: uuid}}
        - {name: after, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {type: object, required: [items, next], properties: {items: {type: array, items: {$ref: "#/components/schemas/AccountEvent"}}, next: {type: integer, nullable: true}}}
        default: {$ref: "#/components/responses/Problem"}
  /accounts/{user_id}/spend:
    post:
      summary: Spend. 409 if the balance is too low; 422 if the key was used with another body; 410 if its answer was pruned, or lost in a restore; 503 while bonus catches up after one. The spend token opens it too.
      parameters:
        - {name: user_id, in: path, required: true, schema: {type: string, format: uuid}}
        - {name: Idempotency-Key, in: header, required: true, schema: {type: string, maxLength: 512}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [amount], properties: {amount: {type: integer, minimum: 1}}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Account"}
        default: {$ref: "#/components/responses/Problem"}
  /members/{user_id}:
    get:
      summary: The row of the active members projection.
      parameters:
        - {name: user_id, in: path, required: true, schema: {type: string, format: uuid}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Member"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/balances/rebuild:
    post:
      summary: Recompute the balances.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {type: object, required: [accounts, corrected], properties: {accounts: {type: integer}, corrected: {type: integer}}}, error: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/audit:
    post:
      summary: Check every account, and perhaps repair.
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
              schema: {type: object, properties: {result: {$ref: "#/components/schemas/Audited"}, error: {$ref: "#/components/schemas/Problem"}}}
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
    Account:
      type: object
      additionalProperties: false
      required: [user_id, balance, version]
      properties:
        user_id: {type: string, format: uuid}
        balance: {type: integer}
        version: {type: integer}
    AccountEvent:
      type: object
      additionalProperties: false
      required: [version, type, amount, at, cause]
      properties:
        version: {type: integer}
        type: {type: string, enum: [granted, spent, reversed]}
        amount: {type: integer}
        at: {type: string, format: date-time}
        cause: {$ref: "#/components/schemas/Cause"}
    Cause:
      type: object
      additionalProperties: false
      properties:
        source: {type: string}
        id: {type: string}
        idempotency_key: {type: string}
        reverses: {type: integer}
        reason: {type: string}
    Member:
      type: object
      additionalProperties: false
      required: [user_id, registered_at, result_version]
      properties:
        user_id: {type: string, format: uuid}
        registered_at: {type: string, format: date-time, nullable: true}
        referral_code: {type: string, nullable: true}
        result_version: {type: integer}
    Audited:
      type: object
      additionalProperties: false
      required: [accounts, total_balance, over_granted, suspect, mismatched, repaired]
      properties:
        accounts: {type: integer}
        total_balance: {type: integer}
        over_granted: {type: integer}
        suspect: {type: integer}
        mismatched: {type: integer}
        repaired: {type: integer}
        findings: {type: array, items: {type: object, required: [user_id, kind, detail], properties: {user_id: {type: string, format: uuid}, kind: {type: string}, detail: {type: string}}}}
    Problem:
      type: object
      additionalProperties: false
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
