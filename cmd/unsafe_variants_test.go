package cmd_test

func init() { stories["a resent command grants twice"] = resendCommand }

func resendCommand(s *shell) {
	s.says(0, "bonus serve --help", "command-dedup")
	registration, _, _ := s.composeUp("command")
	user := s.register(registration)
	s.settle()
	s.run(0, "registration resend --all --reason outage")
	s.settle()
	s.says(1, "bonus audit --json", `"total_balance": 100`, `"over_granted": 1`, user)
	s.says(1, "bonus replay --consumer grant-command@1 --all --reason why", "replay refused")
	s.run(0, "bonus audit --repair --reason twice")
	s.says(0, "bonus audit --json", `"total_balance": 50`)
}
