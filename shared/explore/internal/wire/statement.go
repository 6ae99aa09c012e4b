package wire

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Statement is what a client asks the server to run: one statement, or several in one text.
type Statement struct {
	SQL    string
	Args   []Value
	Shape  string // the SQL in lower case, without its comments and values
	Kind   Kind
	Caller Caller // known on a local connection, or from a comment

	unsupported string
}

// Kind is what a statement does to its transaction.
type Kind int

// The kinds.
const (
	Data    Kind = iota // it reads or writes rows
	Routine             // a ping, a setting or a look at the catalog: drivers send these when they please
	Begin
	Commit
	Rollback
	LoneCommit // the commit of statements that came with no transaction around them
	Other      // it may commit by itself, as CALL can
)

func (c *Conn) statementOf(p *prepared) Statement {
	s := Statement{SQL: p.sql, Shape: p.shape, Kind: p.kind, unsupported: p.unsupported}
	if c.local != nil {
		s.Caller = *c.local.caller.Load()
	}
	if p.caller.File != "" {
		s.SQL = placeComment.ReplaceAllString(s.SQL, "")
		s.Caller = p.caller
	}
	return s
}

// placeComment is how a program in any language can say where a statement is written.
var placeComment = regexp.MustCompile(`^/\* at (\S+):(\d{1,9}) \*/\s*`)

// reading is what the text of a statement tells.
type reading struct {
	shape       string
	kind        Kind
	unsupported string // the feature that it needs
	caller      Caller // that its comment names
}

// harmless is a column that a driver may ask for when it connects or pings.
const harmless = `(\?|(pg_catalog\.)?(version|current_schema|current_database|set_config|` +
	`pg_advisory_unlock_all)\([^()]*\))( as \S+)?`

var (
	commentOrValue = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|\$\w*\$.*?\$\w*\$|\$?\b\d+(?:\.\d+)?\b`)

	routine = regexp.MustCompile(`^$|^(set|reset|show|discard|deallocate|unlisten|close all)\b` +
		`|^select ` + harmless + `(, ?` + harmless + `)*( from \(values .*)?$`)
	setting = regexp.MustCompile(`^set |set_config\(`)
	write   = regexp.MustCompile(`\b(insert|update|delete|merge)\b`)

	catalogQuery = regexp.MustCompile(`^(select|with)\b`)
	firstSource  = regexp.MustCompile(`\bfrom ([\w."]+)`)
	catalogTable = regexp.MustCompile(
		`^(information_schema\.|(pg_catalog\.)?pg_(type|class|attribute|namespace|index|range|enum|settings)\b)`)

	begin    = regexp.MustCompile(`^(begin|start transaction)\b`)
	commit   = regexp.MustCompile(`^(commit|end)( work| transaction)?$`)
	rollback = regexp.MustCompile(`^(rollback|abort)( work| transaction)?$`)
	data     = regexp.MustCompile(`^\(*(select|with|insert|update|delete|merge|values|table|truncate|execute)\b`)

	// A driver numbers its savepoints and cursors, and may use the id of a thread for that.
	ownName = regexp.MustCompile(`^(savepoint|release|rollback to|declare|fetch|close)\b`)
	digits  = regexp.MustCompile(`\d+`)

	unsupported = regexp.MustCompile(`^(listen\b|copy\b.*\bfrom stdin\b|prepare transaction\b)`)
)

func read(sql string) reading {
	bare := commentOrValue.ReplaceAllStringFunc(sql, func(found string) string {
		if strings.HasPrefix(found, "--") || strings.HasPrefix(found, "/*") {
			return " "
		}
		return "?"
	})
	r := reading{shape: strings.ToLower(strings.Join(strings.Fields(bare), " "))}
	if ownName.MatchString(r.shape) {
		r.shape = digits.ReplaceAllString(r.shape, "?")
	}

	if place := placeComment.FindStringSubmatch(sql); place != nil {
		r.caller.File = place[1]
		r.caller.Line, _ = strconv.Atoi(place[2]) // they are digits
	}

	var kinds []Kind
	for part := range strings.SplitSeq(r.shape, ";") {
		part = strings.TrimSpace(part)
		if feature := unsupportedIn(part); feature != "" {
			r.unsupported = feature
		}
		if kind := kindOf(part); kind != Routine {
			kinds = append(kinds, kind)
		}
	}
	r.kind = kindOfAll(kinds)
	return r
}

func unsupportedIn(shape string) string {
	keyword, _, _ := strings.Cut(unsupported.FindString(shape), " ")
	return map[string]string{"listen": "LISTEN", "copy": "COPY FROM STDIN", "prepare": "PREPARE TRANSACTION"}[keyword]
}

func kindOf(shape string) Kind {
	switch {
	case routine.MatchString(shape) && !strings.HasPrefix(shape, "set constraints"), readsCatalog(shape):
		return Routine
	case begin.MatchString(shape):
		return Begin
	case commit.MatchString(shape):
		return Commit
	case rollback.MatchString(shape):
		return Rollback
	case data.MatchString(shape):
		return Data
	}
	return Other
}

func readsCatalog(shape string) bool {
	source := firstSource.FindStringSubmatch(shape)
	return catalogQuery.MatchString(shape) && !write.MatchString(shape) &&
		source != nil && catalogTable.MatchString(source[1])
}

// kindOfAll is the kind of a text, from those of its statements that are not routine.
func kindOfAll(kinds []Kind) Kind {
	switch {
	case len(kinds) == 0:
		return Routine
	case len(slices.Compact(slices.Clone(kinds))) == 1:
		return kinds[0]
	}
	return Other
}
