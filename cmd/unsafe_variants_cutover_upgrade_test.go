package cmd_test

func init() {
	stories["upgrade in the middle of a cutover"] = func(s *shell) {
		finishOldCutover(loadRelease(s, "cutover-682f410-begun"))
	}
	stories["upgrade after a cutover"] = func(s *shell) {
		u := loadRelease(s, "cutover-682f410-finished")
		u.migrate()
		serveAfterCutover(u)
	}
}

// finishOldCutover takes the last two steps, after the release has taken the first three.
func finishOldCutover(u *upgrade) {
	u.migrate()
	u.says(1, "bonus serve", "no user has been announced")
	u.registration = u.serve("registration", "serve", "--variant", "event", "--from", "command")
	u.bonus = u.serve("bonus", "serve", "--variant", "event", "--from", "command")
	u.says(0, "registration announce --all --reason move --json", `"users": 5,`, `"announced": 4,`)
	u.waitUntilIdle()
	u.crash(u.registration, u.bonus)
	serveAfterCutover(u)
}

func serveAfterCutover(u *upgrade) {
	u.nothingIsPending()
	u.schemaEqualsFresh()
	u.says(1, "bonus serve --variant command", "variant")
	u.registration = u.serve("registration", "serve")
	u.bonus = u.serve("bonus", "serve")
	u.answersAreRepeated()

	// Commands come late: one that has paid, and one that was lost, whose user the announcement has paid.
	u.deliver(withNewID(u.Messages["plain"]), alreadyPresent, "grant-command@1")
	u.deliver(u.Messages["lost"], alreadyPresent, "grant-command@1")
	u.run(0, "registration resend --all --reason test")
	u.waitUntilIdle()
	u.balancesAreRight()
}
