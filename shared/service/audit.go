package service

import (
	"context"
	"errors"
	"fmt"

	"example.com/bonuslab/shared/cli"
	"example.com/bonuslab/shared/eventstore"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/web"
)

// auditRequest asks for every stream to be checked, and perhaps for its row and its snapshot to be rebuilt.
type auditRequest struct {
	Repair bool `json:"repair"`
	operation.Request
}

func (s *Service) audit(ctx context.Context, r auditRequest, progress web.Progress) ([]eventstore.Report, error) {
	run := eventstore.Auditor.Audit
	if r.Repair {
		op, err := r.Begin("repair", "the states of all streams")
		if err != nil {
			return nil, err
		}
		if err := s.Record(ctx, s.DB, op); err != nil {
			return nil, err
		}
		run = eventstore.Auditor.Rebuild
	}

	var reports []eventstore.Report
	var before int64
	for _, streams := range s.definition.Streams {
		report, err := run(streams, ctx, s.DB, func(done, _ int64) { progress(before+done, 0) })
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
		before += report.Streams
	}
	return reports, nil
}

type auditCommand struct {
	Repair     bool   `help:"Rebuild each state that is not what its events give."`
	Reason     string `placeholder:"TEXT" help:"With --repair: why."`
	By         string `default:"${user}" placeholder:"NAME" help:"Who asks (default: your user name)."`
	cli.Remote `embed:""`
}

func (c auditCommand) Validate() error {
	if c.Repair && c.Reason == "" {
		return errors.New("--repair needs --reason")
	}
	return nil
}

func (c auditCommand) Run(ctx context.Context) error {
	request := auditRequest{Repair: c.Repair, Request: operation.Request{Reason: c.Reason, By: c.By}}
	reports, err := cli.RunJob[[]eventstore.Report](ctx, c.Remote, "/admin/audit", request, "streams")
	if err != nil {
		return err
	}
	if err := cli.Print(c.Output, reports, func() { printAudit(reports) }); err != nil {
		return err
	}
	for _, r := range reports {
		if r.Mismatched > 0 && !c.Repair {
			return errors.New("the audit found faults; audit --repair --reason TEXT mends them")
		}
	}
	return nil
}

func printAudit(reports []eventstore.Report) {
	cli.Table("table|streams|mismatched|corrected", reports, func(r eventstore.Report) []string {
		return []string{r.Table, fmt.Sprint(r.Streams), fmt.Sprint(r.Mismatched), fmt.Sprint(r.Corrected)}
	})
	for _, r := range reports {
		if len(r.Findings) == 0 {
			continue
		}
		fmt.Println()
		cli.Table("table|stream|fault", r.Findings, func(f eventstore.Finding) []string {
			return []string{r.Table, f.Stream, f.Fault}
		})
		cli.More(r.Mismatched - int64(len(r.Findings)))
	}
}
