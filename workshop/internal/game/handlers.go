package game

import "github.com/ThreeDotsLabs/watermill/message"

// The page shows each of these twice, side by side, so their lines are short.
// must and check give up on an error, and the message is then delivered again.

func (c consumer) noGuard(m *message.Message) {
	tx := must(c.db.BeginTx(m.Context(), nil))
	must(tx.Exec(`INSERT INTO grants VALUES ('ann', 50)`))
	check(tx.Commit())
	m.Ack()
}

func (c consumer) ackFirst(m *message.Message) {
	m.Ack()
	tx := must(c.db.BeginTx(m.Context(), nil))
	if changed(tx.Exec(`INSERT INTO users_who_received_bonus
			VALUES ('ann') ON CONFLICT DO NOTHING`)) {
		must(tx.Exec(`INSERT INTO grants VALUES ('ann', 50)`))
	}
	check(tx.Commit())
}

func (c consumer) memory(m *message.Message) {
	if !c.seen["ann"] {
		tx := must(c.db.BeginTx(m.Context(), nil))
		must(tx.Exec(`INSERT INTO grants VALUES ('ann', 50)`))
		check(tx.Commit())
		c.seen["ann"] = true
	}
	m.Ack()
}

func (c consumer) lookThenInsert(m *message.Message) {
	tx := must(c.db.BeginTx(m.Context(), nil))
	if !found(tx.Query(`SELECT FROM grants
			WHERE user_id = 'ann'`)) {
		must(tx.Exec(`INSERT INTO grants VALUES ('ann', 50)`))
	}
	check(tx.Commit())
	m.Ack()
}

func (c consumer) twoTransactions(m *message.Message) {
	tx := must(c.db.BeginTx(m.Context(), nil))
	if changed(tx.Exec(`INSERT INTO users_who_received_bonus
			VALUES ('ann') ON CONFLICT DO NOTHING`)) {
		check(tx.Commit())
		tx = must(c.db.BeginTx(m.Context(), nil))
		must(tx.Exec(`INSERT INTO grants VALUES ('ann', 50)`))
	}
	check(tx.Commit())
	m.Ack()
}

func (c consumer) right(m *message.Message) {
	tx := must(c.db.BeginTx(m.Context(), nil))
	if changed(tx.Exec(`INSERT INTO users_who_received_bonus
			VALUES ('ann') ON CONFLICT DO NOTHING`)) {
		must(tx.Exec(`INSERT INTO grants VALUES ('ann', 50)`))
	}
	check(tx.Commit())
	m.Ack()
}
