package wire

import (
	"bytes"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
)

// In the extended protocol a client parses a statement, binds values to it, which makes
// a portal, and executes that. The proxy answers all but the last from its catalog.
// So a statement is one exchange with the server, however a driver chooses to send it.

// portal is a statement with its values.
type portal struct {
	*prepared
	bind    pgproto3.Bind
	started bool
}

func (c *Conn) parse(m *pgproto3.Parse) error {
	p := c.proxy.catalog.find(m.Query, m.ParameterOIDs)
	if p.description.Load() == nil {
		if err := c.askServerToDescribe(p); err != nil || c.failed {
			return err
		}
	}
	c.statements[m.Name] = p
	c.backend.Send(&pgproto3.ParseComplete{})
	return nil
}

func (c *Conn) askServerToDescribe(p *prepared) error {
	c.preparing.Store(true)
	defer c.preparing.Store(false)

	var found description
	var reply Reply
	note := func(message pgproto3.BackendMessage) {
		switch m := message.(type) {
		case *pgproto3.ParameterDescription:
			found.parameters = slices.Clone(m.ParameterOIDs)
		case *pgproto3.RowDescription:
			found.columns = cloneColumns(m.Fields)
		case *pgproto3.ErrorResponse:
			c.relay(m, &reply)
		}
	}
	err := c.use(func(server *session) error {
		server.frontend.Send(&pgproto3.Parse{Name: describing, Query: p.sql, ParameterOIDs: p.types})
		server.frontend.Send(&pgproto3.Describe{ObjectType: 'S', Name: describing})
		server.frontend.Send(&pgproto3.Sync{})
		return server.receive(note)
	})
	if err != nil {
		return err
	}
	if !c.failed {
		p.description.Store(&found)
		return nil
	}
	return c.throughGate(c.statementOf(p), func() Reply { return reply }) // it belongs in the story
}

// describing is the server's unnamed statement, which each Parse replaces.
const describing = ""

func cloneColumns(columns []pgproto3.FieldDescription) []pgproto3.FieldDescription {
	cloned := append([]pgproto3.FieldDescription{}, columns...) // not nil, even for a query without columns
	for i := range cloned {
		cloned[i].Name = bytes.Clone(cloned[i].Name)
	}
	return cloned
}

func (c *Conn) bind(m *pgproto3.Bind) {
	p := c.statements[m.PreparedStatement]
	if p == nil {
		c.failOnUnknown('S', m.PreparedStatement)
		return
	}
	bind := pgproto3.Bind{
		DestinationPortal:    m.DestinationPortal,
		PreparedStatement:    p.name,
		ParameterFormatCodes: slices.Clone(m.ParameterFormatCodes),
		ResultFormatCodes:    slices.Clone(m.ResultFormatCodes),
	}
	for _, value := range m.Parameters {
		bind.Parameters = append(bind.Parameters, bytes.Clone(value))
	}
	c.portals[m.DestinationPortal] = &portal{prepared: p, bind: bind}
	c.backend.Send(&pgproto3.BindComplete{})
}

func (c *Conn) describe(m *pgproto3.Describe) {
	var columns []pgproto3.FieldDescription
	switch {
	case m.ObjectType == 'S' && c.statements[m.Name] != nil:
		d := c.statements[m.Name].description.Load()
		c.backend.Send(&pgproto3.ParameterDescription{ParameterOIDs: d.parameters})
		columns = d.columns
	case m.ObjectType == 'P' && c.portals[m.Name] != nil:
		columns = c.portals[m.Name].columns()
	case m.ObjectType == 'P': // a cursor that SQL has declared
		c.describeCursor(m)
		return
	default:
		c.failOnUnknown(m.ObjectType, m.Name)
		return
	}

	if columns == nil {
		c.backend.Send(&pgproto3.NoData{})
	} else {
		c.backend.Send(&pgproto3.RowDescription{Fields: columns})
	}
}

func (c *Conn) describeCursor(m *pgproto3.Describe) {
	_ = c.use(func(server *session) error { // the next statement meets the same error
		server.frontend.Send(m)
		server.frontend.Send(&pgproto3.Sync{})
		return server.receive(func(message pgproto3.BackendMessage) { c.relay(message, &Reply{}) })
	})
}

// columns come in the formats that the client has asked for.
func (p *portal) columns() []pgproto3.FieldDescription {
	columns := slices.Clone(p.description.Load().columns)
	for i := range columns {
		columns[i].Format = formatOf(p.bind.ResultFormatCodes, i)
	}
	return columns
}

// formatOf reads a list of formats. An empty one means text, and a single format holds for all values.
func formatOf(formats []int16, i int) int16 {
	if len(formats) == 0 {
		return pgproto3.TextFormat
	}
	return formats[min(i, len(formats)-1)]
}

func (c *Conn) execute(m *pgproto3.Execute) error {
	p := c.portals[m.Portal]
	if p == nil {
		c.failOnUnknown('P', m.Portal)
		return nil
	}
	s := c.statementOf(p.prepared)
	types := p.description.Load().parameters
	for i, value := range p.bind.Parameters[:min(len(p.bind.Parameters), len(types))] {
		s.Args = append(s.Args, readValue(types[i], formatOf(p.bind.ParameterFormatCodes, i), value))
	}

	isFirst := !p.started // if not, the client fetches more rows
	p.started = true
	return c.run(s, p.columns(), func(server *session) {
		if isFirst {
			server.prepare(p.prepared)
			server.frontend.Send(&pgproto3.Close{ObjectType: 'P', Name: m.Portal})
			server.frontend.Send(&p.bind)
		}
		server.frontend.Send(m)
		server.frontend.Send(&pgproto3.Sync{})
	})
}

func (c *Conn) close(m *pgproto3.Close) {
	if m.ObjectType == 'S' {
		delete(c.statements, m.Name)
	} else {
		delete(c.portals, m.Name)
	}
	c.backend.Send(&pgproto3.CloseComplete{})
}

func (c *Conn) failOnUnknown(objectType byte, name string) {
	if objectType == 'S' {
		c.fail("26000", `prepared statement "`+name+`" does not exist`)
	} else {
		c.fail("34000", `portal "`+name+`" does not exist`)
	}
}

// mostPrepared bounds the server's memory where a program writes its values into its statements.
const mostPrepared = 1000

// prepare makes sure that the server has a statement.
func (s *session) prepare(p *prepared) {
	if s.prepared[p] {
		return
	}
	if len(s.prepared) >= mostPrepared {
		for old := range s.prepared {
			s.frontend.Send(&pgproto3.Close{ObjectType: 'S', Name: old.name})
		}
		clear(s.prepared)
	}
	s.frontend.Send(&pgproto3.Parse{Name: p.name, Query: p.sql, ParameterOIDs: p.types})
	s.parsing = p
}
