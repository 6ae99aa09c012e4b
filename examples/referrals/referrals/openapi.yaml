# The service's own routes. GET /openapi.yaml adds those of the shared packages.
# The tests hold every answer against this file. A route without the token has "security: []".
openapi: 3.0.3
info:
  title: "referrals"
  version: "1"
security:
  - token: []
paths:
  /users/{user_id}:
    get:
      summary: What the service knows of a user.
      parameters:
        - {name: user_id, in: path, required: true, schema: {type: string, format: uuid}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/User"}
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
    User:
      type: object
      additionalProperties: false
      required: [user_id, rewards]
      properties:
        user_id: {type: string, format: uuid}
        rewards: {type: integer}
    Problem:
      type: object
      additionalProperties: false
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
