package game

import (
	"database/sql"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/workshop/internal/story"
)

// consumer is all that a handler has. A crash makes a new one.
type consumer struct {
	db   *sql.DB
	seen map[string]bool
}

func (l Level) setting() story.Setting {
	return story.Setting{Messages: []story.Message{{User: "ann", Says: "ann registered"}}, Remembers: l.remembers}
}

func (l Level) subject() explore.Subject {
	tables := `CREATE TABLE grants (user_id text, amount int);`
	if l.usesTable {
		tables += `CREATE TABLE users_who_received_bonus (user_id text PRIMARY KEY)`
	}
	return explore.Subject{
		Name:     l.Title,
		Migrate:  explore.SQL(tables),
		Messages: []*message.Message{message.NewMessage("1", []byte("ann registered"))},
		Handler:  l.handler,
		Rule: explore.Rule{
			Says: "ann ends with 50",
			SQL:  `SELECT coalesce(sum(amount), 0) FROM grants`,
			Want: "50",
		},
		Bounds: explore.Bounds{ // the player's moves
			Without:    []explore.Fault{explore.NewID, explore.Later, explore.Error, explore.LostReply},
			Exhaustive: true, // as a player may make any move
			Failures:   3,
			Faults:     4,
			Time:       time.Hour, // the search ends by itself, and a busy laptop must get its verdict too
		},
	}
}

// handler starts a consumer that runs the level's code.
func (l Level) handler(p *explore.Process) message.NoPublishHandlerFunc {
	c := consumer{db: p.DB, seen: map[string]bool{}}
	return func(m *message.Message) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = cause.(error) // from check
			}
		}()
		l.handle(c, m)
		return nil
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func changed(result sql.Result, err error) bool { return must(must(result, err).RowsAffected()) > 0 }

func found(rows *sql.Rows, err error) bool {
	check(err)
	defer rows.Close()
	exists := rows.Next()
	check(rows.Err())
	return exists
}
