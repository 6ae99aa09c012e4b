package cmd_test

import (
	"encoding/hex"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/web"
)

func init() {
	stories["forget, on PostgreSQL"] = func(s *shell) {
		busURL := URL(s)
		forget(s, busURL, func() string { return s.dump(busURL) })
	}
	stories["forget, on JetStream"] = func(s *shell) {
		store := s.TempDir()
		nats := Must(server.NewServer(&server.Options{
			Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: store, NoSigs: true, NoLog: true,
		}))(s)
		nats.Start()
		s.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
		Equal(s, "NATS is ready", nats.ReadyForConnections(time.Minute), true)
		forget(s, nats.ClientURL(), func() string { return s.filesIn(store) })
	}
}

func (s *shell) dump(url string) string {
	return string(Must(exec.Command(Server(s).Program("pg_dump"), url).Output())(s))
}

func (s *shell) filesIn(folder string) (all string) {
	Check(s, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // a folder, or a file that has just been replaced
		all += string(content)
		return nil
	}))
	return all
}

func forget(s *shell, busURL string, wholeBus func() string) {
	urls := map[string]string{"registration": URL(s), "bonus": URL(s), "bus": busURL}
	s.connectAs(urls)
	registration := s.serve("registration", "serve")
	bonus := s.serve("bonus", "serve", "--consumers", "welcome-bonus@1,members@1,members@2")
	ada := []string{"lovelace@example.com", "Augusta", "ENGINE1843"}
	bob := []string{"babbage@example.com", "Charles", "DIFFERENCE"}
	register := func(key string, person []string) string {
		client := registration.Client
		client.Key = key
		form := map[string]string{"email": person[0], "name": person[1], "referral_code": person[2]}
		return Must(web.Post[struct{ ID string }](s.Context(), client, "/users", form))(s).ID
	}
	found := func() []string {
		stored := s.dump(urls["registration"]) + s.dump(urls["bonus"]) + wholeBus()
		everything := strings.ToLower(stored + registration.log() + bonus.log())
		return slices.DeleteFunc(slices.Concat(ada, bob), func(text string) bool {
			inHex := hex.EncodeToString([]byte(text))
			return !strings.Contains(everything, strings.ToLower(text)) && !strings.Contains(everything, inHex)
		})
	}
	user := register("first", ada)
	register("second", bob)
	s.run(0, "registration resend --all --reason why")
	s.settle()
	Equal(s, "found before", found(), slices.Concat(ada, bob))
	Eventually(s, "the bus holds her code", func() bool {
		all := wholeBus()
		return strings.Contains(all, ada[2]) || strings.Contains(all, hex.EncodeToString([]byte(ada[2])))
	})

	s.says(0, "registration forget --reason asked --user "+user, "3 rows erased, and 2 messages on the bus")
	s.says(0, "bonus forget --reason asked --user "+user, "0 messages on the bus")
	Equal(s, "found after", found(), bob)

	s.says(0, "registration resend --all --reason why", "1 message", "forget has erased")
	s.says(0, "bonus replay --consumer members@2 --all --reason why", "forget has erased")
	s.run(0, "bonus rewind --reason why")
	s.settle()
	Equal(s, "found after a resend, a replay and a rewind", found(), bob)
	s.says(0, "bonus audit --json", `"total_balance": 100`)
	s.says(0, "bonus status --json", `"parked": 0`)

	for _, service := range []string{"registration", "bonus"} {
		s.says(1, service+" forget --reason why --user 00000000-0000-4000-8000-000000000000", "no user")
		s.says(2, service+" prune --reason why --older-than 0s", "above zero")
		s.says(0, service+" prune --reason why --older-than 1ms --dry-run", "nothing was changed", "to remove")
		s.says(0, service+" prune --reason why --older-than 1ms", "bus, user.registered", "stored answers")
		s.says(0, service+" operations", "forget", "prune")
	}
	s.says(0, "bonus evidence --user "+user, "prune has removed")
	s.says(0, "bonus rewind --reason why", "the bus has pruned")
	s.run(0, "bonus rewind --reason why --without-pruned")
	s.says(0, "bonus operations --json", "without what was pruned")
	register("third", ada)
	s.settle()
	s.says(0, "bonus audit --json", `"total_balance": 150`)
	s.run(0, "bonus status")
}
