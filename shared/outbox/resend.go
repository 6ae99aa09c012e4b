package outbox

import (
	"context"
	"strings"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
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
	Messages int64 `json:"messages"`
	DryRun   bool  `json:"dry_run"`
}

// ResendReport is the whole answer to a Resend: what was sent again, and what could not be.
type ResendReport struct {
	Resent
	Gone []string `json:"gone,omitempty"` // what prune and forget have removed
}

// resend queues the rows, and leaves the sending to the forwarder. One that has not been sent yet goes once.
func (o *Outbox) resend(ctx context.Context, r Resend, progress web.Progress) (ResendReport, error) {
	result, user := ResendReport{Resent: Resent{DryRun: r.DryRun}}, strings.ToLower(strings.TrimSpace(r.User))
	if r.All == (user != "" || r.Since != nil) || text.Check("user", user, limits.IDBytes) != nil {
		return result, problem.Invalid("choose the messages with one of all, user and since")
	}
	op, err := r.Begin("resend", "from "+o.Name)
	if err != nil {
		return result, err
	}
	metadata, err := op.Metadata()
	if err != nil {
		return result, err
	}
	end, err := postgres.One[int64](ctx, o.DB, `SELECT coalesce(max(number), 0) FROM outbox`)
	for after := int64(0); err == nil && after < end; {
		var page struct{ Count, Last int64 }
		page, err = postgres.One[struct{ Count, Last int64 }](ctx, o.DB, `
			WITH chosen AS (
				SELECT number FROM outbox
				WHERE number > $1 AND number <= $2 AND ($3 = '' OR subject = $3) AND created_at >= coalesce($4::timestamptz, '-infinity')
				ORDER BY number LIMIT $5
			), unsent AS (
				UPDATE outbox SET operation = $6 WHERE NOT $7 AND unsent AND number = ANY (ARRAY(TABLE chosen)) RETURNING number
			), queued AS (
				INSERT INTO outbox_resends SELECT number, $6 FROM (TABLE chosen EXCEPT TABLE unsent) sent WHERE NOT $7 ORDER BY number
				ON CONFLICT (number) DO UPDATE SET operation = $6
			) SELECT count(*), coalesce(max(number), $2) FROM chosen`,
			after, end, user, r.Since.SQL(), limits.BatchMessages, metadata, r.DryRun)
		after, result.Messages = page.Last, result.Messages+page.Count
		if err == nil && !r.DryRun && page.Count > 0 {
			err = o.Record(ctx, o.DB, op)
		}
		o.sendResends()
		progress(result.Messages, 0)
	}
	if err == nil {
		result.Gone, err = o.gone(ctx, user, r.Since)
	}
	if err == nil && user != "" && result.Messages == 0 {
		err = problem.NotFound(strings.Join(append([]string{"the outbox has no message about " + text.Quote(user)}, result.Gone...), "; "))
	}
	return result, err
}
