# The service's own routes. GET /openapi.yaml adds those of the shared packages.
# The tests hold every answer against this file. A route without the token has "security: []".
openapi: 3.0.3
info:
  title: "giftcards"
  version: "1"
security:
  - token: []
paths:
  /cards/{id}:
    get:
      summary: A card. Its id is that of its user.
      parameters:
        - {$ref: "#/components/parameters/id"}
      responses:
        "200": {$ref: "#/components/responses/Card"}
        default: {$ref: "#/components/responses/Problem"}
  /cards/{id}/events:
    get:
      summary: The card's events, oldest first.
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {name: after, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: A page. Unless next is null, it is the value of after for the next page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/CardEvent"}}
                  next: {type: integer, nullable: true}
        default: {$ref: "#/components/responses/Problem"}
  /cards/{id}/redeem:
    post:
      summary: Take an amount from the card. 409 if it has less, or has expired.
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {name: Idempotency-Key, in: header, required: true, schema: {type: string, maxLength: 512}}
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses:
        "200": {$ref: "#/components/responses/Card"}
        default: {$ref: "#/components/responses/Problem"}
  /cards/{id}/refund:
    post:
      summary: Put an amount back. 409 if less was redeemed, or the card has expired.
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {name: Idempotency-Key, in: header, required: true, schema: {type: string, maxLength: 512}}
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses:
        "200": {$ref: "#/components/responses/Card"}
        default: {$ref: "#/components/responses/Problem"}
components:
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string, format: uuid}}
  requestBodies:
    Order:
      required: true
      content:
        application/json:
          schema: {type: object, required: [amount], properties: {amount: {type: integer, minimum: 1}}}
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Card:
      description: The card.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Card"}
    Problem:
      description: Why the request failed.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
  schemas:
    Card:
      type: object
      additionalProperties: false
      required: [id, balance, refundable, expires_at, expired, version]
      properties:
        id: {type: string, format: uuid}
        balance: {type: integer}
        refundable: {type: integer}
        expires_at: {type: string, format: date-time}
        expired: {type: boolean}
        version: {type: integer}
    CardEvent:
      type: object
      additionalProperties: false
      required: [version, at, type, amount]
      properties:
        version: {type: integer}
        at: {type: string, format: date-time}
        type: {type: string, enum: [issued, redeemed, refunded, expired]}
        amount: {type: integer}
        expires_at: {type: string, format: date-time}
    Problem:
      type: object
      additionalProperties: false
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
