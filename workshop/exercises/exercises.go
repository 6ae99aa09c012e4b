// Package exercises checks a participant's answers. Each exercise is a folder
// beside this file, whose main passes the answer to one function of this package.
//
// That function prints the shortest story in which the answer goes wrong, and
// exits with status 1. With the argument --json it prints a report as JSON instead,
// and the status is 0. It starts a PostgreSQL, unless $DEMO_POSTGRES_URL names one.
package exercises

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/workshop/internal/story"
)

// Handler is a plain handler: it gets one delivery, and says whether it had an effect.
type Handler[T events.Data] = ledger.HandlerFunc[T]

// The users of the checks.
const (
	ann = story.Ann
	bob = story.Bob
	cat = story.Cat
)
