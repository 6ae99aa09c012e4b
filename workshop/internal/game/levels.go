package game

import (
	"embed"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/workshop/internal/listing"
)

// Level is a handler to beat.
type Level struct {
	Name   string          `json:"name"`
	Title  string          `json:"title"`
	Brief  string          `json:"brief"`
	Lesson string          `json:"lesson"`
	Code   listing.Listing `json:"code"`

	function  string
	handle    func(consumer, *message.Message)
	usesTable bool // users_who_received_bonus
	remembers bool
}

//go:embed handlers.go
var source embed.FS

// allLevels returns them in the order of play. All but the last can be won.
func allLevels() ([]Level, error) {
	levels := []Level{{
		Name:     "no-guard",
		Title:    "No guard",
		Brief:    "It grants for every delivery.",
		Lesson:   "A bus may deliver a message twice, so a handler must check.",
		function: "noGuard",
		handle:   consumer.noGuard,
	}, {
		Name:      "ack-first",
		Title:     "Ack first",
		Brief:     `It has a good guard, and tells the bus "done" at once.`,
		Lesson:    "After the ack, nothing makes the bus deliver again. Ack only what is committed.",
		function:  "ackFirst",
		handle:    consumer.ackFirst,
		usesTable: true,
	}, {
		Name:      "memory",
		Title:     "Memory",
		Brief:     "Each consumer remembers whom it has paid.",
		Lesson:    "Memory is not shared, and a crash wipes it. The guard belongs in the database.",
		function:  "memory",
		handle:    consumer.memory,
		remembers: true,
	}, {
		Name:     "look-then-insert",
		Title:    "Look, then insert",
		Brief:    "It asks the database before it grants.",
		Lesson:   "A look does not see what is not yet committed. Let the write be the check.",
		function: "lookThenInsert",
		handle:   consumer.lookThenInsert,
	}, {
		Name:      "two-transactions",
		Title:     "Two transactions",
		Brief:     "It commits the guard, and then the grant.",
		Lesson:    "A crash can fall between any two commits. Guard and grant must share one.",
		function:  "twoTransactions",
		handle:    consumer.twoTransactions,
		usesTable: true,
	}, {
		Name:  "right",
		Title: "The right handler",
		Brief: "The insert is the check, in the grant's transaction.",
		Lesson: "A second insert waits for the first transaction, and then finds its row. " +
			"A crash undoes both writes, or neither.",
		function:  "right",
		handle:    consumer.right,
		usesTable: true,
	}}

	for i := range levels {
		code, err := listing.Func(source, "workshop/internal/game/handlers.go", levels[i].function)
		if err != nil {
			return nil, err
		}
		levels[i].Code = code
	}
	return levels, nil
}
