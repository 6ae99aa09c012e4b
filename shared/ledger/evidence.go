package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"net/url"
	"time"

	"example.com/bonuslab/internal/httpapi"
	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/internal/seam"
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

func (l *Ledger) evidence(ctx context.Context, query url.Values, window httpapi.Window) ([]Evidence, error) {
	of := Selection{Source: query.Get("source"), ID: query.Get("id"), User: query.Get("user")}
	if err := of.check(); err != nil {
		return nil, err
	}
	all, err := postgres.Select[Evidence](pgtx.With(ctx, pgtx.ByIndex), l.db, `
		SELECT e.number, consumer, source, i.id, type, schema_version, result_version,
		       delivery_kind, decision, e.reason, e.at,
		       (SELECT json_build_object('id', id, 'kind', kind, 'detail', detail, 'by', who,
		                                 'reason', reason, 'at', `+operationTime+`)
		        FROM ledger_operations WHERE id = e.operation)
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
