package explore

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/bonuslab/shared/explore/internal/wire"
	"example.com/bonuslab/shared/text"
)

// gate makes steps of the statements that a process sends through the proxy.
type gate struct{ *Process }

// transaction is one of a process's, also that of a lone statement.
type transaction struct {
	begin   Step // the zero value for a lone statement
	stepped bool // the story has some of it
	latest  wire.Caller

	// For the run alone.
	digest  digest
	changed bool
}

func (g gate) Unsupported(feature string) { g.run.search.refuse(feature) }

func (g gate) Run(c *wire.Conn, statement wire.Statement, send func() wire.Reply) error {
	s := stepOf(statement, c.Status() != wire.Idle)
	s.tx = g.transactionOf(c, s)
	if !g.isStep(c, s) {
		if len(send().Changes) > 0 {
			g.run.search.loseSight("A statement that looks like a driver's own has changed a table: " + oneLine(s.Text))
		}
		return nil
	}

	if !s.tx.stepped && s.tx.begin.Kind != "" && s.Kind != "begin" { // it has passed, and belongs in the story now
		g.tell(s.tx.begin)
	}
	s.tx.stepped = true
	besideTransaction := c.Status() == wire.Idle && g.inTransaction()
	sent := false
	err := g.step(s, func(s *Step) {
		sent = true
		s.reply = send()
		s.Result = describe(statement, s.reply)
		s.OutsideTransaction = besideTransaction && len(s.reply.Changes) > 0
	})
	if err == nil || g.program == nil {
		return err
	}
	if !sent { // many a program exits when a connection breaks, and so would never run its code for errors
		return wire.ErrTimeout
	}
	g.program.wasCut.Store(true)
	return err
}

var isolation = regexp.MustCompile(`repeatable read|serializable`)

func stepOf(statement wire.Statement, inTransaction bool) Step {
	s := Step{Kind: "sql", Text: statement.SQL}
	s.statement = statement
	s.place(statement.Caller)
	switch statement.Kind {
	case wire.Begin:
		s.Kind = "begin"
		s.Text = "BEGIN"
		if level := isolation.FindString(statement.Shape); level != "" {
			s.Text += " (" + level + ")"
		}
	case wire.Commit:
		s.Kind = "commit"
		s.Text = "COMMIT"
		s.lasting = true
	case wire.LoneCommit:
		s.Kind = "commit"
		s.Text = "its last statement commits"
		s.lasting = true
		s.implied = true
	case wire.Rollback:
		s.Kind = "rollback"
		s.Text = "ROLLBACK"
	case wire.Other:
		s.lasting = !inTransaction || strings.Contains(statement.Shape, "commit")
	}
	return s
}

// transactionOf is the one that a statement runs in, or begins.
func (p *Process) transactionOf(c *wire.Conn, s Step) *transaction {
	p.mu.Lock()
	defer p.mu.Unlock()
	tx := p.transactions[c]
	if tx == nil || c.Status() == wire.Idle {
		tx = &transaction{}
		p.transactions[c] = tx
	}
	if s.Kind == "begin" {
		tx.begin = s
		tx.begin.tx = tx
	}
	tx.latest = s.statement.Caller
	return tx
}

// isStep is false for what a driver sends at moments of its own, which may differ from run to run.
func (p *Process) isStep(c *wire.Conn, s Step) bool {
	switch s.statement.Kind {
	case wire.Routine:
		return false
	case wire.Begin: // a program's driver begins one to look at the catalog, when it first needs to
		return p.program == nil
	case wire.Commit:
		return s.tx.stepped
	case wire.Rollback: // database/sql sends one from a goroutine of its own when a context ends
		byHandler := p.isHandling() && (s.File != "" || !c.IsLocal())
		return s.tx.stepped && byHandler
	}
	return true
}

func (p *Process) inTransaction() bool {
	return slices.ContainsFunc(p.client.Conns(), func(c *wire.Conn) bool { return c.Status() != wire.Idle })
}

var writeTag = regexp.MustCompile(`^(?:INSERT \d+|UPDATE|DELETE|MERGE) (\d+)$`)

// describe is the result for the story: the values of a single row, or else a count.
func describe(s wire.Statement, reply wire.Reply) string {
	written := writeTag.FindStringSubmatch(reply.Tag)
	switch {
	case reply.Error != "":
		return "error: " + reply.Error
	case s.Kind == wire.Commit && reply.Tag == "ROLLBACK":
		return "error: an earlier statement has failed, so it rolls back"
	case reply.Columns != nil && len(reply.Rows) == 1:
		return cmp.Or(showRow(reply.Columns, reply.Rows[0]), "1 row")
	case reply.Columns != nil:
		return text.Count(len(reply.Rows), "row")
	case written != nil:
		count, _ := strconv.Atoi(written[1])
		return text.Count(count, "row")
	}
	return ""
}

func showRow(columns []string, row []wire.Value) string {
	var shown []string
	for i, value := range row {
		switch {
		case len(row) == 1 && value.Text == "": // a function that returns nothing
		case len(row) == 1 || columns[i] == "?column?":
			shown = append(shown, showValue(value))
		default:
			shown = append(shown, columns[i]+"="+showValue(value))
		}
	}
	return strings.Join(shown, ", ")
}

// leftOpen says what the process has not closed at the end of a job, or returns nil.
// A driver gets a moment to do that by itself, as it does when a context has ended.
func (p *Process) leftOpen() *diagnosis {
	enough := time.Now().Add(min(p.run.search.Bounds.Patience/4, time.Second))
	for pause := 20 * time.Microsecond; ; pause *= 2 {
		open := p.findOpen()
		if open == nil || time.Now().After(enough) || closed(p.died) {
			return open
		}
		time.Sleep(pause)
	}
}

func (p *Process) findOpen() *diagnosis {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.client.Conns() {
		tx := p.transactions[c]
		switch {
		case tx == nil:
		case c.HasUnreadRows():
			says := "returns, and leaves the rows of the query" + at(tx.latest) + " open. " +
				"Close them, or their connection stays taken."
			return diagnosed(LeavesOpen, says).at(tx.latest)
		case c.Status() != wire.Idle && tx.stepped && tx.begin.File != "":
			says := "returns, and leaves the transaction that began" + tx.begin.at() + " open. " +
				"Commit it, and defer its Rollback."
			return diagnosed(LeavesOpen, says).at(tx.begin.caller())
		case c.Status() != wire.Idle && tx.stepped:
			says := "returns, and leaves its transaction open. Commit it or roll it back, on every path."
			return diagnosed(LeavesOpen, says)
		}
	}
	return nil
}
