package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/internal/zoo"
	"example.com/bonuslab/shared/embeddedpg"
	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/postgres"
)

const (
	zooTime       = "explore: finish the zoo's right handlers"
	zooTimeBefore = zooTime + ", the other version"
	longTime      = "explore: finish ten statements, three messages"
	paymentsInGo  = "explore: two payments, a Go handler"
	paymentsInPy  = "explore: two payments, a Python webhook"
	oneTable      = "explore: one table of 100 rows"
	fortyTables   = "explore: 40 such tables"
)

// finishZoo leaves out the fault Later, which release 682f410 lacks.
func (b *bench) finishZoo(ctx context.Context, server *embeddedpg.Server) error {
	if b.Shrink > 1 {
		return nil
	}
	if err := b.build(ctx, "example.com/bonuslab/internal/zoo/timer"); err != nil {
		return err
	}
	if err := b.timeZoo(ctx, zooTime, b.programs, server.AdminURL(), string(explore.Later)); err != nil {
		return err
	}
	if b.Against == "" {
		return nil
	}
	return b.timeZoo(ctx, zooTimeBefore, b.Against, server.AdminURL())
}

func (b *bench) timeZoo(ctx context.Context, name, folder string, args ...string) error {
	timer := exec.CommandContext(ctx, filepath.Join(folder, "timer"), args...)
	timer.Stderr = os.Stderr
	output, err := timer.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	b.report.add(name, "s", seconds)
	return err
}

func (b *bench) finishLong(ctx context.Context, server *embeddedpg.Server) error {
	if b.Shrink > 1 {
		return nil
	}
	result, err := explore.Search(ctx, server.AdminURL(), zoo.Long())
	if err != nil {
		return err
	}
	if !result.Holds {
		return fmt.Errorf("%s: %s", longTime, result)
	}
	b.report.add(longTime, "s", result.Seconds)
	b.report.add(longTime+": schedules", "schedules", float64(result.Schedules))
	return nil
}

const webhook = "../../examples/webhook/"

// compareLanguages gives examples/webhook/right.py and a Go handler the same statements, messages and faults.
func (b *bench) compareLanguages(ctx context.Context, server *embeddedpg.Server) error {
	schema, err := os.ReadFile(webhook + "schema.sql")
	if err != nil {
		return err
	}
	s := explore.Subject{Migrate: explore.SQL(string(schema))}
	s.Bounds.Without = []explore.Fault{explore.NewID}
	for _, payment := range []string{"pay_1", "pay_2"} {
		body := `{"payment": "` + payment + `", "customer": "ann", "amount": 50}`
		s.Messages = append(s.Messages, message.NewMessage(payment, []byte(body)))
	}

	inGo := s
	inGo.Handler = func(p *explore.Process) message.NoPublishHandlerFunc {
		return func(m *message.Message) error {
			return postgres.InTx(m.Context(), p.DB, func(tx *sql.Tx) error { return credit(m.Context(), tx, m.UUID) })
		}
	}
	if err := b.scheduleRate(ctx, server, paymentsInGo, 0, inGo); err != nil {
		return err
	}

	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.CommandContext(ctx, python, "-c", "import psycopg").Run() == nil {
			s.Program = &explore.Program{Command: []string{python, "-B", webhook + "right.py"}}
			return b.scheduleRate(ctx, server, paymentsInPy, 0, s)
		}
	}
	fmt.Fprintln(os.Stderr, "no Python with psycopg, so the webhook is not measured")
	return nil
}

func credit(ctx context.Context, tx *sql.Tx, payment string) error {
	if err := postgres.Exec(ctx, tx, `SELECT 1 FROM accounts WHERE customer = $1 FOR UPDATE`, "ann"); err != nil {
		return err
	}
	known, err := postgres.Changed(ctx, tx, `SELECT 1 FROM payments WHERE payment = $1`, payment)
	if err != nil || known {
		return err
	}
	if err := postgres.Exec(ctx, tx, `INSERT INTO payments VALUES ($1, $2, $3)`, payment, "ann", 50); err != nil {
		return err
	}
	return postgres.Exec(ctx, tx, `UPDATE accounts SET balance = balance + $1 WHERE customer = $2`, 50, "ann")
}

// compareTables searches a handler that touches one table, under the default rule.
func (b *bench) compareTables(ctx context.Context, server *embeddedpg.Server) error {
	for name, count := range map[string]int{oneTable: 1, fortyTables: 40} {
		schema := ""
		for i := range count {
			schema += fmt.Sprintf(`CREATE TABLE t%d (id serial, key text UNIQUE);
				INSERT INTO t%[1]d (key) SELECT generate_series(1, 100);`, i)
		}
		err := b.scheduleRate(ctx, server, name, 0, explore.Subject{
			Migrate:  explore.SQL(schema),
			Messages: []*message.Message{message.NewMessage("a", []byte("a")), message.NewMessage("b", []byte("b"))},
			Handler: func(p *explore.Process) message.NoPublishHandlerFunc {
				return func(m *message.Message) error {
					const insert = `INSERT INTO t0 (key) VALUES ($1) ON CONFLICT DO NOTHING`
					return postgres.Exec(m.Context(), p.DB, insert, string(m.Payload))
				}
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}
