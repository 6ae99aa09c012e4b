package ledger

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/postgres"
)

// load reads kept messages, in the order of their numbers. A message keeps the
// source and id that it was first given, because its receipts have those.
func (l *Ledger) load(ctx context.Context, q postgres.Querier, numbers []int64) (deliveries []*delivery, err error) {
	type kept struct {
		Number, Size                     int64
		Topic, ID, Source, Type, Headers string
		Digest, Payload                  []byte
	}
	err = postgres.Each(ctx, q, func(k kept) {
		d := l.parse(restore(k.Payload, k.Size, k.Headers))
		d.inbox = k.Number
		d.topic = k.Topic
		d.digest = digest(k.Digest)
		if k.Source != "" || d.rejected != nil {
			d.ID = k.ID
			d.Source = k.Source
		}
		d.outdated = d.rejected == nil && (d.Source != k.Source || d.Type != k.Type)
		deliveries = append(deliveries, &d)
	}, `
		SELECT number, size, topic, id, source, type, `+headersColumn+`, digest, payload
		FROM ledger_inbox i WHERE number = ANY ($1) ORDER BY number`, postgres.List(numbers))
	return deliveries, err
}

// relabel notes what a fixed Config.Envelope has read of messages that were
// rejected before, so that their evidence is found under their ids.
func relabel(ctx context.Context, tx *sql.Tx, deliveries []*delivery) error {
	for _, d := range deliveries {
		if !d.outdated {
			continue
		}
		err := postgres.Exec(ctx, tx, `
			UPDATE ledger_inbox i SET id = $2, source = $3, type = $4 WHERE number = $1
			AND NOT EXISTS (
				SELECT FROM ledger_inbox WHERE id = $2 AND source = $3 AND digest = i.digest AND number <> $1)`,
			d.inbox, d.ID, d.Source, d.Type)
		if err != nil {
			return err
		}
	}
	return nil
}
