package cmd_test

import (
	"database/sql"
	"strings"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
)

func init() { stories["each step of a cutover is killed and run again"] = killEachStep }

// killHalfWay runs a command line until a lock on a table stops it. It then kills that, and the services.
func (s *shell) killHalfWay(line string, db *sql.DB, table string, services ...running) {
	blocker := Must(db.BeginTx(s.Context(), nil))(s)
	Check(s, postgres.Exec(s.Context(), blocker, `LOCK `+table+` IN SHARE MODE`))
	cmd := s.command(s.Context(), strings.Fields(line)...)
	Check(s, cmd.Start())
	const waiting = ` FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'`
	Eventually(s, line+" reaches "+table, func() bool { return Number(s, db, `SELECT count(*)`+waiting) > 0 })
	s.crash(append(services, running{pid: cmd.Process.Pid})...)
	_ = cmd.Wait()
	Exec(s, db, `SELECT pg_terminate_backend(pid, 10000)`+waiting) // or its last statement would still run
	Check(s, blocker.Rollback())
}

func killEachStep(s *shell) {
	s.setUpCutover()
	bonusDB := s.database("bonus")
	registrationDB := s.database("registration")
	serve := func(line string) running { return s.serve(strings.Fields(line)...) }
	lost := s.registerAndLoseTheCommand("command")
	registration := serve("registration serve --variant command")
	bonus := serve("bonus serve --variant command")
	twice := s.register(registration)
	s.register(registration)
	s.drain(registration, bonus)
	s.run(0, "registration resend --reason outage --user "+twice)
	s.drain(registration, bonus)

	const step1, step2 = "bonus serve --variant event --from command", "bonus cutover --reason move --by ada"
	const step3 = "registration serve --variant event --from command"
	const step4 = "registration announce --all --reason move --by ada"
	s.says(1, step2, "cutover refused")
	s.says(1, step4, "announce refused")
	s.says(2, "bonus serve --variant command --from command", "needs --variant event")
	s.says(2, "bonus cutover", "--reason")
	s.says(2, "registration announce --reason move", "--all")

	s.crash(bonus)
	s.killHalfWay(step1, bonusDB, "ledger_contracts")
	bonus = serve(step1)
	s.says(0, step2+" --dry-run --json", `"paid": 1,`, `"unpaid": 0,`, `"paid_twice": 1,`)

	s.killHalfWay(step2, bonusDB, "users_who_received_bonus", bonus)
	s.says(1, "bonus serve", "until the cutover is done")
	bonus = serve(step1)
	s.says(0, "bonus status", "until bonus cutover has run")
	s.says(0, step2, "1 user paid twice", "bonus audit")

	s.crash(registration)
	s.killHalfWay(step3, registrationDB, "variant_move")
	registration = serve(step3)
	s.register(registration)

	s.killHalfWay(step4, registrationDB, "outbox", registration)
	s.says(1, "registration serve", "no user.registered for 3 users")
	s.says(1, "bonus serve", "no user has been announced")
	registration = serve(step3)
	s.says(0, step4+" --json", `"users": 4,`, `"announced": 3,`)

	s.crash(registration, bonus)
	s.killHalfWay("registration serve", registrationDB, "variant_move")
	s.killHalfWay("bonus serve", bonusDB, "variant_move")
	registration = serve("registration serve")
	bonus = serve("bonus serve --spend-token shop")
	s.drain(registration, bonus)
	s.says(1, "bonus audit --json", `"accounts": 4,`, `"total_balance": 250,`, `"over_granted": 1,`, twice)
	s.says(0, "bonus operations", "cutover", "announce", "ada")
	s.says(0, "registration operations", "resend", "announce", "ada")
	shop := web.Client{URL: bonus.URL, Token: "shop", Key: "order-1"}
	Must(web.Post[struct{}](s.Context(), shop, "/accounts/"+lost+"/spend", map[string]int{"amount": 50}))(s)
}
