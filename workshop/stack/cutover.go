package stack

import (
	"context"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
)

// This file has the steps of docs/commands-and-events.md, the move from commands to events.

// OnEvents is an edit for Start: serve --variant event --from VARIANT. That is
// step 1 for bonus, step 3 for registration and, with an empty from, step 5.
func OnEvents(from variant.Variant) func(*process.Spec) {
	return func(spec *process.Spec) {
		spec.Variant = variant.Event
		spec.From = from
	}
}

// Cutover is step 2.
func (s *Stack) Cutover(ctx context.Context, dryRun bool) (bonus.CutoverResult, error) {
	request := bonus.Cutover{Request: Because("move to events"), DryRun: dryRun}
	return web.RunJob[bonus.CutoverResult](ctx, s.Client(Bonus), "/admin/cutover", request, nil)
}

// Announce is step 4. rate is in users a second, and 0 is no limit. progress may be nil.
func (s *Stack) Announce(ctx context.Context, rate int, progress web.Progress) (registration.Announced, error) {
	request := registration.Announce{Request: Because("move to events"), All: true, Rate: rate}
	return web.RunJob[registration.Announced](ctx, s.Client(Registration), "/admin/announce", request, progress)
}
