package ledger

import (
	"context"
	"fmt"
	"math"

	"example.com/bonuslab/internal/pgtx"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/postgres"
)

// history is a part of the inbox, up to where that ended when it was chosen.
type history struct {
	*Ledger
	consumer   *consumer
	request    Replay
	end, total int64
}

// A message that came before its type had a contract was parked for others, and has their topic.
const inHistory = ` FROM ledger_inbox i WHERE ` + selected + `
	AND $4 IN (topic, type)
	AND received_at >= coalesce($5::timestamptz, '-infinity') AND received_at < coalesce($6::timestamptz, 'infinity')
	AND number > $7 AND number <= $8 AND NOT ` + isErased + ` `

// parkedForIt narrows inHistory to the open items of the contract $9, in any
// version, and those that the contracts $10 have left to it.
const parkedForIt = `AND number IN (SELECT inbox FROM ledger_parked WHERE state = 'open')
	AND (topic <> $4 OR (
		SELECT true FROM ledger_parked WHERE inbox = i.number AND state = 'open' AND (
			split_part(consumer, '@', 1) = $9 OR decision = '` + string(UpdateRequired) + `' AND consumer = ANY ($10))
		LIMIT 1))`

func (h history) query(ctx context.Context, columns, tail string, after int64) ([]sized, error) {
	r := h.request
	parked := `AND $9 <> '' AND $10::text[] IS NOT NULL` // always true, but each parameter must be used
	if r.Parked {
		parked = parkedForIt
	}
	return postgres.Select[sized](pgtx.With(ctx, pgtx.ByIndex), h.db, `SELECT `+columns+inHistory+parked+tail,
		r.Source, r.ID, r.User, h.consumer.eventType, r.Since.SQL(), r.Until.SQL(), after, h.end, h.consumer.family(),
		postgres.List(h.leavingTo(h.consumer)))
}

type sized struct{ Number, Size int64 }

func (l *Ledger) history(ctx context.Context, c *consumer, r Replay) (history, error) {
	h := history{Ledger: l, consumer: c, request: r, end: math.MaxInt64}
	extent, err := h.query(ctx, `coalesce(max(number), 0), count(*)`, ``, 0)
	if err != nil {
		return history{}, err
	}
	h.end = extent[0].Number
	h.total = extent[0].Size
	return h, nil
}

// each visits the messages in batches, oldest first.
func (h history) each(ctx context.Context, visit func([]*delivery) error) error {
	var after int64
	for {
		numbers, err := h.nextBatch(ctx, after)
		if err != nil || len(numbers) == 0 {
			return err
		}
		deliveries, err := h.load(ctx, h.db, numbers)
		if err != nil {
			return err
		}
		if err := visit(deliveries); err != nil {
			return err
		}
		after = numbers[len(numbers)-1]
	}
}

func (h history) nextBatch(ctx context.Context, after int64) ([]int64, error) {
	most := limits.BatchMessages
	if h.request.Rate > 0 {
		most = min(most, max(1, h.request.Rate/10))
	}
	page, err := h.query(ctx, `number, length(payload)`, fmt.Sprint(` ORDER BY number LIMIT `, most), after)
	if err != nil {
		return nil, err
	}
	var numbers []int64
	var bytes int64
	for _, message := range page {
		if bytes >= limits.BatchBytes {
			break
		}
		numbers = append(numbers, message.Number)
		bytes += message.Size
	}
	return numbers, nil
}
