# The service's own routes. GET /openapi.yaml adds those of the shared packages.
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
    Problem:
      type: object
      additionalProperties: false
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
