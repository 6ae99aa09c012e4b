package operator

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
)

type evidence struct {
	ledger.Selection `embed:""`
	cli.Remote       `embed:""`
}

// Run prints a table for each message, so that the long ids stand once.
func (c evidence) Run(ctx context.Context) error {
	query := url.Values{"source": {c.Source}, "id": {c.ID}, "user": {c.User}}
	if c.JSON {
		return streamJSON[ledger.Evidence](ctx, c.Remote, "/admin/evidence", query)
	}
	return web.EachPage(ctx, c.Client(), "/admin/evidence", query, func(all []ledger.Evidence) error {
		if len(all) == 0 {
			sayNoMatch(c.Selection)
			o, _ := web.Get[ledger.Overview](ctx, c.Client(), "/admin/status") // only for a hint
			cli.Gone(o.Gone)
		}
		var order []string
		rows := map[string][]ledger.Evidence{}
		for _, e := range all {
			message := text.Printable(fmt.Sprintf("%s from %s, id %s", e.Type, e.Source, e.ID))
			if rows[message] == nil {
				order = append(order, message)
			}
			rows[message] = append(rows[message], e)
		}
		for _, message := range order {
			fmt.Printf("\n%s\n\n", message)
			cli.Table("consumer|delivery|decision", rows[message], evidenceCells)
		}
		return nil
	})
}

// sayNoMatch keeps a slip in pasting an id from looking like a lost message.
func sayNoMatch(s ledger.Selection) {
	fmt.Println("No delivered message matches.")
	if _, err := events.UserID("--user", strings.TrimSpace(s.User)); s.User != "" && err != nil {
		fmt.Println("If you meant a user's id, check it:", err)
	}
}

func evidenceCells(e ledger.Evidence) []string {
	cells := []string{
		e.Consumer, string(e.DeliveryKind), string(e.Decision),
		operation.Stamp(e.At), "schema " + version(e.SchemaVersion) + ", result " + version(e.ResultVersion), e.Reason,
	}
	if r := e.Retry; r != nil {
		cells = append(cells, "", "next try "+operation.Stamp(r.Next), causeInWords(*r))
	}
	if op := e.Operation; op != nil {
		cells = append(cells, "", op.Kind+" by "+op.By, op.Reason)
	}
	return cells
}

func version(v *int) string {
	if v == nil {
		return "-"
	}
	return fmt.Sprint(*v)
}
