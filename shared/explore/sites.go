package explore

import (
	"fmt"

	"example.com/bonuslab/shared/explore/internal/wire"
	"example.com/bonuslab/shared/text"
)

// stops says where each consumer stands at a turn. A repeatable handler stands there every time.
type stops [mostConsumers]site

type site struct {
	kind, file string
	shape      string // of a statement whose line is not known
	line       int
}

func (r *run) stops() (all stops) {
	for i, c := range r.consumers {
		if c.stop != nil {
			all[i] = c.stop.site
		}
	}
	return all
}

func difference(before, now stops) string {
	for i := range now {
		if before[i] != now[i] {
			return fmt.Sprintf("consumer %s came to %s one time, and to %s the next",
				consumerName(i), before[i], now[i])
		}
	}
	return ""
}

func (s site) String() string {
	where := at(wire.Caller{File: s.file, Line: s.line})
	switch {
	case s.kind == "":
		return "the end of its work"
	case s.shape != "":
		return "the statement " + text.Quote(s.shape)
	case s.kind == "sql":
		return "the statement" + where
	default:
		return "the " + s.kind + where
	}
}
