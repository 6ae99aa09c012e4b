package chaos

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/proxy"
	"example.com/bonuslab/workshop/stack"
)

// A strike reports whether its fault really fired.
type strike func(r *run, ctx context.Context, target string, b blow) (bool, error)

var everyone = slices.Concat(registrations, bonuses)

var faults = []struct {
	kind    string
	weight  int // of a short fault, among the others
	oneIn   int // a long fault takes one of so many places, and only in the event variant
	targets []string
	strike  strike
}{
	{"kill", 8, 0, everyone, amidTraffic(kill)},
	{"kill-before-commit", 4, 0, everyone, killAt(process.BeforeCommit)},
	{"kill-after-commit", 3, 0, registrations, killAt(process.AfterCommit)},
	{"kill-after-publish", 4, 0, registrations, killAt(process.AfterPublish)},
	{"kill-before-ack", 4, 0, bonuses, killAt(process.BeforeAck)},
	{"freeze-process", 5, 0, everyone, amidTraffic(freezeProcess)},
	{"cut-connections", 5, 0, everyone, amidTraffic(cutConnections)},
	{"freeze-connections", 5, 0, everyone, amidTraffic(freezeConnections)},
	{"crash-postgres", 1, 0, everyone, amidTraffic(crashPostgres)},
	{string(process.LoseAck), 4, 0, bonuses, armed(process.LoseAck)},
	{string(process.Duplicate), 4, 0, registrations, armed(process.Duplicate)},
	{string(process.Reorder), 4, 0, registrations, armed(process.Reorder)},
	{"resend", 3, 0, registrations, amidTraffic(resend)},
	{"resend-with-new-id", 3, 0, registrations, amidTraffic(resendWithNewID)},
	{"replay", 3, 0, bonuses, amidTraffic(replay)},
	{"other-contracts", 0, 50, bonuses, amidTraffic(otherContracts)},
	{"rolling-upgrade", 0, 100, everyone, amidTraffic(rollingUpgrade)},
	{"prune", 0, 100, everyone, amidTraffic(prune)},
	{"slow-handler", 0, 250, bonuses, slowHandler},
	{"handler-fails", 0, 40, bonuses, failingHandler},
	{"failover", 0, 500, everyone, failover},
	{"restore-registration", 0, 1000, []string{stack.Registration}, fallBack},
	{"restore-bonus", 0, 1000, []string{stack.Bonus}, fallBack},
	{"restore-bus", 0, 1000, []string{stack.BusDatabase}, fallBack},
	{"lagging-failover", 0, 1000, everyone, fallBack},
	{"lost-stream", 0, 500, everyone, loseStreams},
	{"kill-nats", 0, 250, everyone, amidTraffic(killNATS)},
}

// onlyOn names the bus of each fault that does not fit both.
var onlyOn = map[string]string{"restore-bus": "postgres", "lost-stream": "nats", "kill-nats": "nats"}

// backUps has the earlier step of each fault that falls back to a backup.
var backUps = map[string]strike{
	"restore-registration": takeDump,
	"restore-bonus":        takeDump,
	"restore-bus":          takeDump,
	"lagging-failover":     letStandbyLag,
}

func (r *run) strike(ctx context.Context, b blow) error {
	if b.part != nil {
		return b.part(r, ctx, b)
	}
	f := faults[b.fault]
	do := f.strike
	if b.isBackUp {
		do = backUps[f.kind]
	}
	fired, err := do(r, ctx, f.targets[b.replica%len(f.targets)], b)
	if fired {
		r.fired[f.kind]++
	}
	if r.backup == nil { // or the restore would undo it
		r.retireUnused(ctx)
	}
	for _, name := range everyone {
		if !r.Up(name) && ctx.Err() == nil {
			return r.died(name)
		}
	}
	return err
}

// died ends a run, because no fault may make a service give up or crash.
func (r *run) died(name string) error {
	return fmt.Errorf("%s is down, and no fault killed it; its log ends:\n%s", name, r.LogOf(name))
}

func amidTraffic(do strike) strike {
	return func(r *run, ctx context.Context, target string, b blow) (bool, error) {
		b.admit()
		wait.Pause(ctx, b.delay, nil)
		return do(r, ctx, target, b)
	}
}

// armed faults fire when their chance comes. The journal counts them.
func armed(fault process.Fault) strike {
	return func(r *run, _ context.Context, target string, b blow) (bool, error) {
		defer b.admit()
		return false, r.Order(target, process.Order{Arm: fault})
	}
}

func kill(r *run, ctx context.Context, target string, _ blow) (bool, error) {
	if !r.Kill(target) {
		return false, r.died(target)
	}
	return true, r.restart(ctx, target)
}

// killAt counts as a plain kill if the process does not reach the point in time.
func killAt(point process.Fault) strike {
	return func(r *run, ctx context.Context, target string, b blow) (bool, error) {
		reached, err := r.Arm(target, point)
		b.admit()
		if err != nil {
			return false, err
		}

		soon, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		atPoint := reached(soon) == nil
		killed, err := kill(r, ctx, target, b)
		if killed && !atPoint {
			r.fired["kill"]++
		}
		return killed && atPoint, err
	}
}

func freezeProcess(r *run, ctx context.Context, target string, b blow) (bool, error) {
	if stack.Freeze == nil {
		return false, nil
	}
	if err := r.Signal(target, stack.Freeze); err != nil {
		return false, err
	}
	wait.Pause(ctx, b.length, nil)
	return true, r.Signal(target, stack.Thaw)
}

// link is the replica's way to its database or to the bus.
func (r *run) link(replica string, b blow) *proxy.Proxy {
	return r.links[replica][b.delay.Milliseconds()%2]
}

func cutConnections(r *run, ctx context.Context, target string, b blow) (bool, error) {
	open := r.link(target, b).Open()
	mend := r.link(target, b).Cut()
	defer mend()
	wait.Pause(ctx, b.length/4, nil)
	return open > 0, nil
}

func freezeConnections(r *run, ctx context.Context, target string, b blow) (bool, error) {
	thaw := r.link(target, b).Freeze()
	defer thaw()
	wait.Pause(ctx, b.length, nil)
	return r.link(target, b).Open() > 0, nil
}

func crashPostgres(r *run, ctx context.Context, _ string, b blow) (bool, error) {
	err := stack.CrashPostgres(ctx, r.hosts[r.someDatabase(b)].Server)
	return err == nil, err
}

func lately() *operation.Time { return new(operation.Time(time.Now().Add(-time.Second))) }

func resend(r *run, ctx context.Context, target string, _ blow) (bool, error) {
	request := outbox.Resend{Request: stack.Because("chaos"), Since: lately()}
	resent, err := web.RunJob[outbox.Resent](ctx, r.Client(target), "/admin/outbox/resend", request, nil)
	return resent.Messages > 0, unlessBusy(err)
}

func resendWithNewID(r *run, ctx context.Context, _ string, _ blow) (bool, error) {
	return r.ResendWithNewID(ctx, r.latestUser()) == nil, nil
}

// latestUser is the id of the last one who has registered, or empty.
func (r *run) latestUser() string {
	for i := len(r.users) - 1; i >= 0; i-- { // ranging would copy a history that a client is writing
		if user := r.users[i].id.Load(); user != nil {
			return *user
		}
	}
	return ""
}

func replay(r *run, ctx context.Context, _ string, _ blow) (bool, error) {
	request := ledger.Replay{Consumer: r.welcome(), All: true, Since: lately()}
	if r.VariantOf(stack.Registration).SendsCommand() {
		request.Consumer = "grant-command@1"
	}
	replayed, err := r.Replay(ctx, request)
	if web.HasStatus(err, http.StatusConflict) { // the unguarded variants refuse
		err = nil
	}
	return len(replayed.Decisions) > 0, unlessBusy(err)
}

// unlessBusy forgives a service that is still mending its connections.
func unlessBusy(err error) error {
	if web.HasStatus(err, http.StatusServiceUnavailable) {
		return nil
	}
	return err
}
