version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocognit, lll, misspell, nestif, nilerr, nolintlint, revive, rowserrcheck, unconvert]
  settings:
    # Imports point one way, as docs/architecture.md draws them. The rules hold for a new service too, with no edit.
    depguard:
      rules:
        services:
          files:
            - "!**/cmd/**"
            - "!**/examples/referrals/main.go"
            - "!**/examples/giftcards/main.go"
            - "!**/internal/**"
            - "!**/shared/**"
            - "!**/workshop/**"
            - "!$test"
          list-mode: lax
          allow: [example.com/bonuslab/shared]
          deny:
            - { pkg: example.com/bonuslab, desc: services import only shared/ }
        shared:
          files: ["**/shared/**", "**/internal/**", "!**/cmd/**", "!**/workshop/**", "!$test"]
          list-mode: lax
          allow: [example.com/bonuslab/shared, example.com/bonuslab/internal]
          deny:
            - { pkg: example.com/bonuslab, desc: shared packages know no service }
        below-service:
          files:
            - "**/shared/**"
            - "**/internal/**"
            - "!**/shared/service/**"
            - "!**/shared/servicetest/**"
            - "!**/cmd/**"
            - "!**/workshop/**"
            - "!$test"
          deny:
            - { pkg: example.com/bonuslab/shared/service, desc: service joins the packages below it and none of them imports it }
        libraries:
          files: ["**/shared/ledger/*.go", "**/shared/outbox/*.go", "**/shared/eventstore/*.go", "!$test"]
          deny:
            - { pkg: example.com/bonuslab/shared/bus, desc: &library these libraries need only a database and Watermill }
            - { pkg: example.com/bonuslab/shared/cli, desc: *library }
            - { pkg: example.com/bonuslab/shared/web, desc: *library }
            - { pkg: github.com/labstack/echo, desc: *library }
            - { pkg: github.com/nats-io, desc: *library }
            - { pkg: github.com/prometheus, desc: *library }
            - { pkg: google.golang.org/grpc, desc: *library }
        bus-and-web:
          files: ["**/shared/bus/**", "**/shared/web/**", "!$test"]
          deny:
            - { pkg: example.com/bonuslab/shared/ledger, desc: &joined only service joins the bus and the web to the libraries }
            - { pkg: example.com/bonuslab/shared/outbox, desc: *joined }
            - { pkg: example.com/bonuslab/shared/eventstore, desc: *joined }
            - { pkg: example.com/bonuslab/shared/bus, desc: *joined }
            - { pkg: example.com/bonuslab/shared/web, desc: *joined }
        plumbing:
          files: ["**/shared/postgres/**", "**/shared/events/**", "!$test"]
          deny:
            - { pkg: example.com/bonuslab/shared/bus, desc: &bottom postgres and events are the bottom layer }
            - { pkg: example.com/bonuslab/shared/cli, desc: *bottom }
            - { pkg: example.com/bonuslab/shared/ledger, desc: *bottom }
            - { pkg: example.com/bonuslab/shared/outbox, desc: *bottom }
            - { pkg: example.com/bonuslab/shared/eventstore, desc: *bottom }
            - { pkg: example.com/bonuslab/shared/web, desc: *bottom }
            - { pkg: example.com/bonuslab/shared/events, desc: *bottom }
            - { pkg: example.com/bonuslab/shared/postgres, desc: *bottom }
        no-workshop:
          files: ["!**/workshop/**", "!**/cmd/demo/**", "!**/cmd/bench/**"]
          deny:
            - { pkg: example.com/bonuslab/workshop, desc: the services must work with the workshop deleted }
    gocognit:
      min-complexity: 20
    lll:
      line-length: 120
    nestif:
      min-complexity: 4
    staticcheck:
      dot-import-whitelist: [example.com/bonuslab/shared/pgtest]
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      - { path: _test\.go, linters: [revive], text: dot-imports }
      # A flag's help is a struct tag, which cannot be wrapped.
      - { linters: [lll], source: '`.*\bhelp:".*`' }
      # A starter leaves work for the participant.
      - { path: exercise\.go, linters: [revive], text: unused-parameter }
      # Steps are method expressions, whose receiver comes first.
      - { path: (workshop/(scenario|chaos)|cmd/bench)/, linters: [revive], text: context-as-argument }
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
