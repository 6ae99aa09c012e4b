package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"net/http"
	"slices"
	"time"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/seam"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/postgres"
)

// Evidence is what one consumer made of one delivery.
type Evidence struct {
	Number        int64                `json:"number"`
	Consumer      string               `json:"consumer"`
	Source        string               `json:"source"`
	ID            string               `json:"id"`
	Type          string               `json:"type"`
	SchemaVersion *int                 `json:"schema_version"`
	ResultVersion *int                 `json:"result_version"` // null if there is no result
	DeliveryKind  DeliveryKind         `json:"delivery_kind"`
	Decision      Decision             `json:"decision"`
	Reason        string               `json:"reason"`
	At            time.Time            `json:"at"`
	Operation     *operation.Operation `json:"operation"`
	Retry         *Retry               `json:"retry,omitzero"` // only if the decision is Retrying; Number is then 0
}

func recordEvidence(ctx context.Context, tx *sql.Tx, deliveries []*delivery, outcomes []*outcome) error {
	recorded := map[string]bool{}
	for _, d := range deliveries {
		if op := d.Operation; op != nil && !recorded[op.ID] {
			recorded[op.ID] = true
			if err := RecordOperation(ctx, tx, *op); err != nil {
				return err
			}
		}
	}
	if len(outcomes) == 0 {
		return nil
	}
	return postgres.Exec(seam.At(ctx, seam.RecordEvidence), tx, `
		INSERT INTO ledger_evidence
			(inbox, consumer, delivery_kind, decision, reason, schema_version, result_version, operation)
		SELECT inbox, consumer, kind, decision, reason,
		       nullif(schema_version, -1), nullif(result_version, 0), nullif(operation, '')::uuid
		FROM unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::text[], $6::bigint[], $7::bigint[], $8::text[])
		     AS e (inbox, consumer, kind, decision, reason, schema_version, result_version, operation)`,
		inboxes(outcomes), consumers(outcomes),
		postgres.Array(outcomes, func(o *outcome) string { return string(o.kind) }),
		decisions(outcomes), reasons(outcomes),
		postgres.Array(outcomes, func(o *outcome) int64 { return int64(o.schemaVersion) }),
		postgres.Array(outcomes, func(o *outcome) int64 {
			if o.decision.Parks() {
				return 0
			}
			return int64(o.resultVersion)
		}),
		postgres.Array(outcomes, (*outcome).operationID))
}

// evidencePage ends the last page with the deliveries that wait for another try.
func (l *Ledger) evidencePage(ctx context.Context, r *http.Request) (page httpapi.Page[Evidence], err error) {
	query := r.URL.Query()
	of := Selection{Source: query.Get("source"), ID: query.Get("id"), User: query.Get("user")}
	if err := of.check(); err != nil {
		return page, err
	}
	waiting, err := l.retriesOf(ctx, of, limits.PageSize) // first, since they move from there into the evidence
	if err != nil {
		return page, err
	}
	number := func(e Evidence) int64 { return e.Number }
	list := func(w httpapi.Window) ([]Evidence, error) { return l.evidence(ctx, of, w) }
	page, err = httpapi.ReadPage(query, number, list)
	if err != nil || page.Next != nil {
		return page, err
	}
	for _, retry := range waiting {
		page.Items = append(page.Items, retry.asEvidence(page.Items))
	}
	return page, nil
}

func (r Retry) asEvidence(before []Evidence) Evidence {
	seen := slices.ContainsFunc(before, func(e Evidence) bool {
		return e.Consumer == r.Consumer && e.Source == r.Source && e.ID == r.ID
	})
	return Evidence{
		Consumer:     r.Consumer,
		Source:       r.Source,
		ID:           r.ID,
		Type:         r.Type,
		DeliveryKind: deliveryKind(false, seen),
		Decision:     Retrying,
		Reason:       r.Reason,
		At:           r.Since,
		Retry:        &r,
	}
}

func (l *Ledger) evidence(ctx context.Context, of Selection, window httpapi.Window) ([]Evidence, error) {
	all, err := postgres.Select[Evidence](pgtx.With(ctx, pgtx.ByIndex), l.db, `
		SELECT e.number, consumer, source, i.id, type, schema_version, result_version,
		       delivery_kind, decision, e.reason, e.at,
		       (SELECT json_build_object('id', id, 'kind', kind, 'detail', detail, 'by', who,
		                                 'reason', reason, 'at', `+operationTime+`)
		        FROM ledger_operations WHERE id = e.operation),
		       NULL
		FROM ledger_inbox i, LATERAL (SELECT * FROM ledger_evidence WHERE inbox = i.number OFFSET 0) e
		WHERE `+selected+` AND e.number > $4 ORDER BY e.number LIMIT $5`,
		of.Source, of.ID, of.User, window.After, window.Limit)
	for i, e := range all {
		all[i].Reason = cmp.Or(e.Reason, usualReasons[e.Decision])
	}
	return all, err
}

func inboxes(outcomes []*outcome) driver.Valuer {
	return postgres.Array(outcomes, func(o *outcome) int64 { return o.inbox })
}

func ids(outcomes []*outcome) driver.Valuer {
	return postgres.Array(outcomes, func(o *outcome) string { return o.ID })
}

func sources(outcomes []*outcome) driver.Valuer {
	return postgres.Array(outcomes, func(o *outcome) string { return o.Source })
}

func consumers(outcomes []*outcome) driver.Valuer {
	return postgres.Array(outcomes, func(o *outcome) string { return o.consumer.name })
}

func decisions(outcomes []*outcome) driver.Valuer {
	return postgres.Array(outcomes, func(o *outcome) string { return string(o.decision) })
}

func reasons(outcomes []*outcome) driver.Valuer {
	return postgres.Array(outcomes, func(o *outcome) string { return o.reason })
}
