package operator

import (
	"context"
	"fmt"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

type parkedList struct {
	ledger.ParkedFilter `embed:""`
	After               int64 `env:"-" placeholder:"N" help:"Start after this item."`
	Limit               int   `default:"20" help:"Items in the table, at most 1000. --json always has them all."`
	cli.Remote          `embed:""`
}

func (c parkedList) Run(ctx context.Context) error {
	query := c.Query()
	query.Set("after", fmt.Sprint(c.After))
	if c.JSON {
		return streamJSON[ledger.Parked](ctx, c.Remote, "/admin/parked", query)
	}
	query.Set("limit", fmt.Sprint(c.Limit))
	page, err := web.Get[web.Page[ledger.Parked]](ctx, c.Client(), "/admin/parked?"+query.Encode())
	if err != nil {
		return err
	}
	if c.After == 0 && len(page.Items) > 1 {
		summary, err := web.Get[ledger.ParkedSummary](ctx, c.Client(), "/admin/parked-summary?"+query.Encode())
		if err != nil {
			return err
		}
		printSummary(summary)
		fmt.Println()
	}
	cli.Table("number|consumer and id|decision", page.Items, func(p ledger.Parked) []string {
		return []string{fmt.Sprint(p.Number), p.Consumer, string(p.Decision), "", text.Short(p.ID, 40), p.Reason}
	})
	if page.Next != nil {
		fmt.Printf("For the next page, add --after %d\n", *page.Next)
	}
	return nil
}

func printSummary(s ledger.ParkedSummary) {
	others := s.Items
	cli.Table("items|consumer|decision, and a reason", s.Reasons, func(r ledger.ParkedReason) []string {
		others -= r.Items
		return []string{fmt.Sprint(r.Items), r.Consumer, string(r.Decision), "", "", r.Reason}
	})
	cli.More(others)
}
