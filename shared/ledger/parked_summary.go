package ledger

import (
	"context"
	"net/http"

	"example.com/bonuslab/shared/postgres"
)

// ParkedSummary counts parked items by their reason.
type ParkedSummary struct {
	Items   int64          `json:"items"`
	Reasons []ParkedReason `json:"reasons"` // the most frequent
}

// ParkedReason is the items that one consumer has parked for one reason. If their
// reasons differ only in numbers, ids or the value that was found, Reason is one of them.
type ParkedReason struct {
	Items    int64    `json:"items"`
	Consumer string   `json:"consumer"`
	Decision Decision `json:"decision"`
	Reason   string   `json:"reason"`
}

const summarisedReasons = 20

func (l *Ledger) parkedSummary(ctx context.Context, r *http.Request) (ParkedSummary, error) {
	f, err := readFilter(r.URL.Query())
	if err != nil {
		return ParkedSummary{}, err
	}
	return l.summarise(ctx, f, false)
}

func (l *Ledger) summarise(ctx context.Context, f ParkedFilter, onlyCalls bool) (ParkedSummary, error) {
	s := ParkedSummary{Reasons: []ParkedReason{}}
	type row struct {
		ParkedReason
		Total int64
	}
	add := func(r row) {
		s.Items = r.Total
		s.Reasons = append(s.Reasons, r.ParkedReason)
	}
	err := postgres.Each(ctx, l.db, add, `
		SELECT sum(items), consumer, decision, min(reason), sum(sum(items)) OVER () FROM (
			SELECT count(*) AS items, consumer, decision, reason FROM ledger_parked p
			WHERE `+filtered+` AND (intent IS NOT NULL OR NOT $6) GROUP BY 2, 3, 4) exactly
		GROUP BY 2, 3, regexp_replace(reason COLLATE "C", '[0-9a-f-]{36}|[0-9]+|found .*', '', 'g')
		ORDER BY 1 DESC, 2, 3, 4 LIMIT $7`,
		f.Consumer, f.Decision, f.Match, f.Since.SQL(), f.Until.SQL(), onlyCalls, summarisedReasons)
	return s, err
}
