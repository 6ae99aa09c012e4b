package process

import (
	"encoding/json"
	"time"

	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/internal/narrate"
	"example.com/bonuslab/workshop/tap"
)

// Marker starts an Observation in a child's output, which runs as JSON to the end
// of the line. So the code of a plug is free to print.
const Marker = "\x1eobserved "

func (c *child) report(o Observation) {
	if c.Quiet && o.Kind != Ready && o.Kind != Done && o.Kind != Fired {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	o.At = time.Now()
	encoded, _ := json.Marshal(o)                               // it has only strings and a time
	_, _ = c.out.Write([]byte(Marker + string(encoded) + "\n")) // if the parent is gone, so is standard input
}

func (c *child) reportMessage(o Observation, payload []byte) {
	if !c.Quiet {
		c.report(o.Of(payload))
	}
}

// Of makes an observation about a message. It names that by its type and the end of its id.
func (o Observation) Of(payload []byte) Observation {
	o.About = narrate.AboutMessage(payload)
	o.Text = "an unreadable message"
	if e, _ := events.Parse(payload); e.ID != "" && e.Type != "" {
		o.Text = text.Short(e.Type, 30) + " " + narrate.ShortID(e.ID)
	}
	return o
}

// look reads what a transaction has done, and reports that once it has committed.
func (c *child) look(statements []tap.Statement, ask narrate.Ask) (committed func()) {
	kind := Decided
	var lines []narrate.Line
	var err error
	switch {
	case c.Quiet:
	case passes(statements, seam.RecordEvidence, seam.RecordCall):
		lines, err = narrate.Decisions(ask)
	case passes(statements, seam.SaveUser) && c.plug.Action != nil: // the service's own always has its message
		kind = Saved
		lines, err = narrate.Registration(ask)
	}
	if err != nil {
		lines = []narrate.Line{{Text: "what it commits cannot be read: " + err.Error()}}
	}

	return func() {
		for _, line := range lines {
			c.report(Observation{Kind: kind, Text: line.Text, About: line.About})
		}
	}
}
