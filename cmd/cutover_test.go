package cmd_test

import (
	"os"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/outbox"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
)

// What the tests of the cutover share.

// setUpCutover gives both services empty databases, and returns the bus's URL.
func (s *shell) setUpCutover() (busURL string) {
	busURL = URL(s)
	s.connectAs(map[string]string{"registration": URL(s), "bonus": URL(s), "bus": busURL})
	return busURL
}

func (s *shell) crash(services ...running) {
	for _, service := range services {
		Check(s, Must(os.FindProcess(service.pid))(s).Kill())
	}
}

// drain waits until every topic has been sent and read.
func (s *shell) drain(registration, bonus running) {
	registration.Token = token
	bonus.Token = token
	Eventually(s, "all is handled", func() bool {
		return Must(web.Get[outbox.Status](s.Context(), registration.Client, "/admin/outbox"))(s).Unsent == 0 &&
			Must(web.Get[ledger.Status](s.Context(), bonus.Client, "/admin/status"))(s).Backlog == 0
	})
}

// registerAndLoseTheCommand registers at a replica that sends to a bus which nobody reads.
// No other replica may be running.
func (s *shell) registerAndLoseTheCommand(variant string) (user string) {
	astray := s.serve("registration", "serve", "--variant", variant, "--bus-url", URL(s))
	db := s.database("registration")
	user = s.register(astray)
	Eventually(s, "it is sent", func() bool { return Number(s, db, `SELECT count(*) FROM outbox WHERE unsent`) == 0 })
	s.crash(astray)
	// Like release 682f410, it is to keep no note of where the command went. Or it would publish it again.
	Exec(s, db, `DO $$ BEGIN DELETE FROM outbox_batches; EXCEPTION WHEN undefined_table THEN END $$`)
	return user
}
