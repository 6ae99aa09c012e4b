# The route of the cutover. It is served together with openapi.yaml, whose components it uses.
paths:
  /admin/cutover:
    post:
      summary: Note who has been paid by a command, and start reading events.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [reason, by], properties: {reason: {type: string}, by: {type: string}, dry_run: {type: boolean}}}
      responses:
        "200":
          description: JSON Lines of progress. The last line, described here, has the result or an error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {result: {type: object, required: [paid, unpaid, paid_twice, dry_run], properties: {paid: {type: integer}, unpaid: {type: integer}, paid_twice: {type: integer}, dry_run: {type: boolean}}}, error: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
