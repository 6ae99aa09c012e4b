package cmd_test

import (
	"strings"

	. "example.com/bonuslab/shared/pgtest"
)

// mendAndRetry is an operator who sees a handler fail, and who has a contract that nothing runs.
func mendAndRetry(s *shell) {
	registration, _, _ := s.composeUp("event")
	db := s.database("bonus")
	Exec(s, db, `
		INSERT INTO ledger_contracts VALUES ('members@2', 'user.registered', 'projection', false);
		ALTER TABLE users_who_received_bonus RENAME TO away`)
	user := s.register(registration)
	Eventually(s, "the handler has failed", func() bool {
		evidence, _ := s.run(0, "bonus evidence --user "+user)
		return strings.Contains(evidence, "next try")
	})

	s.says(1, "bonus status", "no replica runs the contract for 1 waiting message", "retire members@2 --drop")
	s.says(1, "bonus retire members@2 --reason gone", "holds 1 message")
	s.says(0, "bonus retire members@2 --drop --reason gone", "1 message dropped")
	s.says(0, "bonus status", user, "users_who_received_bonus", "retry --reason")

	Exec(s, db, `ALTER TABLE away RENAME TO users_who_received_bonus`)
	s.run(0, "bonus retry --reason mended")
	Eventually(s, "the user is paid", func() bool { return Number(s, db, `SELECT count(*) FROM balances`) == 1 })
	s.says(0, "bonus evidence --json --user "+user, "dropped-when-retired", "the effect was written, after")
	s.says(0, "bonus retry --reason again", "Nothing waits")
}
