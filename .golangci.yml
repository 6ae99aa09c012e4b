version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, nolintlint, revive, rowserrcheck, unconvert]
  settings:
    depguard:
      rules:
        # A service never imports another, and shared/ imports none. This holds for a new service too, with no edit.
        only-shared:
          files: ["!**/cmd/**", "!**/examples/referrals/main.go", "!**/workshop/**", "!$test"]
          list-mode: lax
          allow: [example.com/bonuslab/shared, example.com/bonuslab/internal]
          deny:
            - pkg: example.com/bonuslab
              desc: services and shared packages import only shared/ and internal/
        no-workshop:
          files: ["!**/workshop/**", "!**/cmd/demo/**", "!**/cmd/bench/**"]
          deny:
            - pkg: example.com/bonuslab/workshop
              desc: the services must work with the workshop deleted
    staticcheck:
      dot-import-whitelist: [example.com/bonuslab/shared/pgtest]
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      - { path: _test\.go, linters: [revive], text: dot-imports }
      # A starter leaves work for the participant.
      - { path: exercise\.go, linters: [revive], text: unused-parameter }
      # Steps are method expressions, whose receiver comes first.
      - { path: (workshop/(scenario|chaos)|cmd/bench)/, linters: [revive], text: context-as-argument }
formatters:
  enable: [gofmt]
