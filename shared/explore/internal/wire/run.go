package wire

import (
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"
)

// A statement with no transaction around it is a small transaction by itself, and another session
// can run between it and its commit. So the proxy begins one, and makes its commit a statement of its own.

// loneTx is such a transaction. It lasts until the client's next Sync.
type loneTx struct {
	last    Statement
	changed bool
}

// Reply is what came of a statement.
type Reply struct {
	Error   string    // the server's message
	Tag     string    // such as "INSERT 0 1"
	Columns []string  // nil unless it is a query
	Rows    [][]Value // of a query
	Changes []Change

	Committed bool // it has ended a transaction, or had none, and its changes stay
}

// Change is one row that a statement has inserted, updated or deleted, also through a trigger or a function.
type Change struct {
	Table    string
	Old, New string // the row as text, or empty
}

// ChangeCode marks the notice with which a table's trigger reports a Change:
// its message is the table, its detail the old row and its hint the new one.
const ChangeCode = "BL001"

// run takes a statement through the gate. write sends its messages.
func (c *Conn) run(s Statement, columns []pgproto3.FieldDescription, write func(*session)) error {
	if s.unsupported != "" {
		c.refuse(s.unsupported)
		return nil
	}
	isSetting := s.Kind == Routine && setting.MatchString(s.Shape) // it may be meant for the rest of a batch
	begins := (s.Kind == Data || isSetting) && c.Status() == Idle

	var broken error
	err := c.throughGate(s, func() Reply {
		var reply Reply
		reply, broken = c.exchange(begins, columns, write)
		c.followLone(s, begins, reply)
		return reply
	})
	if err != nil {
		return err
	}
	return broken
}

func (c *Conn) throughGate(s Statement, send func() Reply) error {
	err := c.client.currentGate().Run(c, s, send)
	switch {
	case !errors.Is(err, ErrTimeout):
		return err
	case c.failed: // the client has an error for it already
		return nil
	}

	c.fail("57014", ErrTimeout.Error())
	return c.use(func(server *session) error {
		abort := `SELECT 1 / 0`
		if s.Kind == Commit || s.Kind == LoneCommit {
			abort = `ROLLBACK`
		}
		server.frontend.Send(&pgproto3.Query{String: abort})
		return server.receive(ignore)
	})
}

func (c *Conn) followLone(s Statement, begins bool, reply Reply) {
	switch {
	case begins:
		c.lone = &loneTx{}
	case s.Kind == Begin || c.Status() == Idle: // the client has taken it over
		c.lone = nil
	}
	if c.lone != nil {
		c.lone.last = s
		c.lone.changed = c.lone.changed || len(reply.Changes) > 0
	}
}

// endLone commits or rolls back. Only the commit of a change can matter to another session.
func (c *Conn) endLone() error {
	lone := c.lone
	c.lone = nil
	if lone == nil {
		return nil
	}
	if c.failed {
		return c.use(func(server *session) error { return server.exec(`ROLLBACK`) })
	}

	var broken error
	commit := func() (reply Reply) {
		broken = c.use(func(server *session) error {
			server.frontend.Send(&pgproto3.Query{String: `COMMIT`})
			return server.receive(func(message pgproto3.BackendMessage) {
				if _, isOurs := message.(*pgproto3.CommandComplete); !isOurs {
					c.relay(message, &reply)
				}
			})
		})
		reply.Committed = broken == nil && reply.Error == ""
		return reply
	}
	if !lone.changed {
		commit()
		return broken
	}
	if err := c.throughGate(Statement{Kind: LoneCommit, Caller: lone.last.Caller}, commit); err != nil {
		return err
	}
	return broken
}

// exchange sends a statement to the server, and its answer on to the client.
func (c *Conn) exchange(begins bool, columns []pgproto3.FieldDescription, write func(*session)) (Reply, error) {
	var reply Reply
	reply.setColumns(columns)
	err := c.use(func(server *session) error {
		if begins {
			server.frontend.Send(&pgproto3.Query{String: `BEGIN`})
		}
		write(server)
		if begins {
			if err := server.receive(ignore); err != nil {
				return err
			}
		}
		return server.receive(func(message pgproto3.BackendMessage) {
			switch m := message.(type) {
			case *pgproto3.RowDescription:
				columns = cloneColumns(m.Fields)
				reply.setColumns(columns)
			case *pgproto3.DataRow:
				reply.Rows = append(reply.Rows, readRow(columns, m.Values))
			}
			c.relay(message, &reply)
		})
	})
	if err != nil {
		reply.Error = err.Error()
	}
	c.sentRows = c.sentRows || reply.Columns != nil && reply.Error == ""
	reply.Committed = reply.Committed || c.Status() == Idle && reply.Error == "" && reply.Tag != "ROLLBACK"
	return reply, err
}

func (r *Reply) setColumns(columns []pgproto3.FieldDescription) {
	if columns == nil {
		return
	}
	r.Rows = nil
	r.Columns = make([]string, len(columns))
	for i, column := range columns {
		r.Columns[i] = string(column.Name)
	}
}

// relay passes a message of the server on to the client, unless it is meant for the proxy, and notes it in reply.
func (c *Conn) relay(message pgproto3.BackendMessage, reply *Reply) {
	switch m := message.(type) {
	case *pgproto3.ParseComplete:
		c.session.prepared[c.session.parsing] = true
		return
	case *pgproto3.BindComplete, *pgproto3.CloseComplete:
		return
	case *pgproto3.NoticeResponse:
		if m.Code == ChangeCode {
			c.proxy.sessions.db.Touch(m.Message)
			reply.Changes = append(reply.Changes, Change{Table: m.Message, Old: m.Detail, New: m.Hint})
			return
		}
	case *pgproto3.CommandComplete:
		c.victim.Store(false)
		c.noteTag(m.CommandTag, reply)
	case *pgproto3.ErrorResponse:
		if c.victim.Swap(false) {
			m.Code = "40P01"
			m.Message = "deadlock detected"
		}
		c.failed = true
		reply.Error = m.Message + " (" + m.Code + ")"
	}
	c.backend.Send(message)
}

func (c *Conn) noteTag(tag []byte, reply *Reply) {
	reply.Tag = string(tag)
	switch reply.Tag {
	case "COMMIT":
		reply.Committed = true
	case "PREPARE":
		c.session.hasPrepared = true
	case "DEALLOCATE ALL", "DISCARD ALL":
		clear(c.session.prepared)
	}
}
