package cmd_test

import (
	"strings"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

func init() { stories["registration is restored"] = restoreRegistration }

func restoreRegistration(s *shell) {
	urls := s.emptyDatabases()
	s.connectAs(urls)
	s.run(0, "registration migrate")
	name := Must(postgres.One[string](s.Context(), Open(s, urls["registration"]), `SELECT current_database()`))(s)
	Exec(s, Server(s).Admin, `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '`+name+`'`)
	backup := Server(s).URL(Must(Server(s).Clone(s.Context(), name))(s))

	registration, bonus := s.serve("registration", "serve"), s.serve("bonus", "serve")
	user := s.register(registration)
	s.waitForAllWork(registration, bonus)
	s.serve("registration", "serve", "--database-url", backup)

	Eventually(s, "status lists the lost user", func() bool {
		output, _ := s.command(s.Context(), "registration", "status").CombinedOutput()
		return strings.Contains(string(output), "lost: ")
	})
	s.says(1, "registration status", user, "registration recover --accept-loss")
	s.says(1, "registration status --json", `"subject": "`+user)
	s.says(2, "registration recover --reason why", "--accept-loss")
	s.says(0, "registration recover --accept-loss --reason refunded --by ada",
		"Given up: 1 message that the service had sent")
	s.run(0, "registration status")
	s.says(0, "registration operations", "recover", "accept-loss", "ada")
}
