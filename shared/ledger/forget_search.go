package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
)

// Forget erases only what is certainly about its subject: the envelope says so, or a contract's reader does.
// That the bytes of an unreadable message hold the subject proves nothing, as 1427 holds 42.
// Such a message is doubtful, and a person decides.

// SubjectOf says whom a CloudEvent is certainly about, or is empty. Forget decides the same way.
func (l *Ledger) SubjectOf(eventType string, payload []byte) string {
	return l.subjectOf(l.address(l.parse(&Incoming{Payload: payload}), eventType))
}

// DoubtfulItem is a parked message that nobody can read, and that mentions a subject.
type DoubtfulItem struct {
	Number  int64 // as in Parked
	Topic   string
	Payload []byte
}

// Doubtful lists what Forget leaves for a person to look at. It includes items that have been discarded.
func (l *Ledger) Doubtful(ctx context.Context, eventType, subject string) ([]DoubtfulItem, error) {
	found, err := l.mentions(ctx, l.db, l.scope(eventType), events.CanonicalSubject(subject))
	if err != nil {
		return nil, err
	}
	return doubtfulItems(ctx, l.db, found.doubtful)
}

func doubtfulItems(ctx context.Context, q postgres.Querier, inboxes []int64) ([]DoubtfulItem, error) {
	if len(inboxes) == 0 {
		return nil, nil
	}
	return postgres.Select[DoubtfulItem](ctx, q, `
		SELECT item, topic, payload
		FROM ledger_inbox i, LATERAL (SELECT min(number) AS item FROM ledger_parked WHERE inbox = i.number) p
		WHERE i.number = ANY ($1) AND item IS NOT NULL ORDER BY item`, postgres.List(inboxes))
}

// Attribute records a person's word that a doubtful item is about a subject. The next Forget erases it.
func (l *Ledger) Attribute(ctx context.Context, item int64, subject string) error {
	_, err := postgres.One[int64](ctx, l.db, `
		UPDATE ledger_inbox SET subject = $2, any_case = false
		WHERE subject IS NULL AND number = (SELECT inbox FROM ledger_parked WHERE number = $1)
		RETURNING number`, item, events.CanonicalSubject(subject))
	return problem.IfNoRows(err, fmt.Sprintf("no item %d whose subject is unknown", item))
}

// subjectOf is empty if nobody can tell. Where the envelope and the data differ only in letter case, the data counts.
func (l *Ledger) subjectOf(d *delivery) string {
	inData := l.subjectInData(d)
	if d.about == "" || strings.EqualFold(d.about, inData) {
		return inData
	}
	return d.about
}

// subjectInData asks the readers of every contract, enabled or not.
func (l *Ledger) subjectInData(d *delivery) string {
	for _, c := range l.consumers {
		if c.eventType != d.Type || !slices.Contains(c.versions, d.SchemaVersion) {
			continue
		}
		if data, err := c.read(d.SchemaVersion, d.Data); err == nil {
			return events.CanonicalSubject(data.Subject())
		}
	}
	return ""
}

// storedUnder finds the messages that the inbox has under a subject.
func (l *Ledger) storedUnder(ctx context.Context, tx *sql.Tx, of scope, subject string) ([]int64, error) {
	type row struct {
		Number  int64
		AnyCase bool
	}
	rows, err := postgres.Select[row](ctx, tx, `
		SELECT number, any_case FROM ledger_inbox WHERE `+isSubject+` AND `+inScope("$3", "$4")+` AND NOT `+isErased,
		subject, strings.ToLower(subject), of.eventType, postgres.List(of.kept))
	if err != nil {
		return nil, err
	}

	var numbers []int64
	for _, r := range rows {
		if r.AnyCase { // only the message itself has the letter case
			read, err := l.readSubject(ctx, tx, r.Number)
			if err != nil {
				return nil, err
			}
			if read != "" && read != subject {
				continue
			}
		}
		numbers = append(numbers, r.Number)
	}
	return numbers, nil
}

// mentions are messages that the inbox has without a subject, and whose bytes hold one. They go by their numbers there.
type mentions struct {
	certain  []int64 // a reader says that they are about it
	doubtful []int64 // nobody can read them
}

func (l *Ledger) mentions(ctx context.Context, q postgres.Querier, of scope, subject string) (mentions, error) {
	numbers, err := postgres.Select[int64](ctx, q, `
		SELECT number FROM ledger_inbox WHERE subject IS NULL AND `+inScope("$2", "$3")+`
		AND strpos(lower(encode(payload, 'escape') COLLATE "C"), lower(encode($1::bytea, 'escape') COLLATE "C")) > 0`,
		[]byte(subject), of.eventType, postgres.List(of.kept))
	if err != nil {
		return mentions{}, err
	}

	var found mentions
	for _, number := range numbers {
		read, err := l.readSubject(ctx, q, number)
		if err != nil {
			return mentions{}, err
		}
		switch read {
		case subject:
			found.certain = append(found.certain, number)
		case "":
			found.doubtful = append(found.doubtful, number)
		}
	}
	return found, nil
}

// readSubject is subjectOf for a message in the inbox.
func (l *Ledger) readSubject(ctx context.Context, q postgres.Querier, number int64) (string, error) {
	kept, err := l.load(ctx, q, []int64{number})
	if err != nil || len(kept) == 0 {
		return "", err
	}
	return l.subjectOf(kept[0]), nil
}
