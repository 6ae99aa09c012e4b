package outbox

import (
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// Resend asks for messages to be sent again: the original bytes, the same ids.
type Resend struct {
	operation.Request `embed:""`

	All    bool            `json:"all" xor:"which" required:"" help:"Every message. Give just one of --all, --user and --since."`
	User   string          `json:"user" xor:"which" required:"" placeholder:"ID" help:"The messages about one user."`
	Since  *operation.Time `json:"since" xor:"which" required:"" placeholder:"TIME" help:"The messages since then: 2026-01-05, 2026-01-05T10:00:00Z or 2h."`
	DryRun bool            `json:"dry_run" help:"Only count them."`
}

// Resent is the result of a Resend.
type Resent struct {
	Messages int64    `json:"messages"`
	DryRun   bool     `json:"dry_run"`
	Gone     []string `json:"gone,omitempty"` // what prune and forget have removed, in sentences
}

// Resend queues messages for the forwarder. One that has not been sent yet goes once.
// progress, unless nil, is told how many are queued so far.
func (o *Outbox) Resend(ctx context.Context, r Resend, progress httpapi.Progress) (Resent, error) {
	r.User = events.CanonicalSubject(strings.TrimSpace(r.User))
	chosen := r.User != "" || r.Since != nil
	if r.All == chosen || text.Check("user", r.User, limits.IDBytes) != nil {
		return Resent{}, problem.Invalid("choose the messages with one of all, user and since")
	}
	op, err := r.Begin("resend", "from "+o.config.Name)
	if err != nil {
		return Resent{}, err
	}
	messages, err := o.queueResends(ctx, r, op, progress)
	if err != nil {
		return Resent{}, err
	}
	gone, err := o.gone(ctx, r)
	if err != nil {
		return Resent{}, err
	}
	if r.User != "" && messages == 0 {
		why := append([]string{"the outbox has no message about " + text.Quote(r.User)}, gone...)
		return Resent{}, problem.NotFound(strings.Join(why, "; "))
	}
	return Resent{Messages: messages, DryRun: r.DryRun, Gone: gone}, nil
}

func (o *Outbox) queueResends(
	ctx context.Context, r Resend, op operation.Operation, progress httpapi.Progress,
) (messages int64, err error) {
	end, err := postgres.One[int64](ctx, o.db, `SELECT coalesce(max(number), 0) FROM outbox`)
	if err != nil {
		return 0, err
	}
	job := resending{Resend: r, op: op, end: end}
	if r.User != "" {
		job.usersRows, err = about(ctx, o.db, r.User)
		if err != nil {
			return 0, err
		}
	}
	for after := int64(0); after < end; {
		page, err := o.queuePage(ctx, job, after)
		if err != nil {
			return 0, err
		}
		after = page.Last
		messages += page.Count
		if progress != nil {
			progress(messages, 0)
		}
	}
	return messages, nil
}

// resending is a Resend that has begun.
type resending struct {
	Resend
	op        operation.Operation
	end       int64   // the last row at that time
	usersRows []int64 // if it names a user
}

func (o *Outbox) queuePage(ctx context.Context, r resending, after int64) (extent, error) {
	metadata, err := r.op.Metadata()
	if err != nil {
		return extent{}, err
	}
	page, err := postgres.One[extent](ctx, o.db, `
		WITH chosen AS (
			SELECT number FROM outbox WHERE number > $1 AND number <= $2
			AND ($3 = '' OR number = ANY ($8)) AND created_at >= coalesce($4::timestamptz, '-infinity')
			ORDER BY number LIMIT $5
		), unsent AS (
			UPDATE outbox SET operation = $6 WHERE NOT $7 AND unsent AND number = ANY (ARRAY(TABLE chosen))
			RETURNING number
		), queued AS (
			INSERT INTO outbox_resends
			SELECT number, $6 FROM (TABLE chosen EXCEPT TABLE unsent) sent WHERE NOT $7 ORDER BY number
			ON CONFLICT (number) DO UPDATE SET operation = $6
		)
		SELECT count(*), coalesce(max(number), $2) FROM chosen`,
		after, r.end, r.User, r.Since.SQL(), limits.BatchMessages, metadata, r.DryRun, postgres.List(r.usersRows))
	if err != nil || r.DryRun || page.Count == 0 {
		return page, err
	}
	defer o.sendResends()
	return page, o.config.Record(ctx, o.db, r.op)
}

func (o *Outbox) sendResends() {
	o.resendAsked.Store(true)
	o.Wake()
}

// gone says in sentences what a resend asks for, and cannot send any more.
func (o *Outbox) gone(ctx context.Context, r Resend) ([]string, error) {
	type pruned struct {
		Topic    string
		Messages int64
		Before   time.Time
	}
	topics, err := postgres.Select[pruned](ctx, o.db, `
		SELECT topic, messages, before FROM outbox_pruned
		WHERE before > coalesce($1::timestamptz, '-infinity') ORDER BY topic`, r.Since.SQL())
	if err != nil {
		return nil, err
	}
	var sentences []string
	for _, p := range topics {
		sentences = append(sentences, fmt.Sprintf("prune has removed %s of %s from before %s",
			text.Count(p.Messages, "message"), p.Topic, operation.Stamp(p.Before)))
	}
	forgotten, err := postgres.One[int64](ctx, o.db, `
		SELECT count(*) FROM outbox_forgotten WHERE $1 IN ('', subject)`, r.User)
	if err != nil {
		return nil, err
	}
	if forgotten > 0 {
		sentences = append(sentences, "forget has erased the personal messages about "+text.Count(forgotten, "user"))
	}
	return sentences, nil
}
