package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/stack"
)

// Unrecoverable counts what went with a database's past, and what no other database had. It is no violation.
type Unrecoverable struct {
	Users    int `json:"users"`    // accepted, and never on the bus
	Spends   int `json:"spends"`   // likewise
	Messages int `json:"messages"` // that the bus lost after their senders had pruned them
}

// lateRecovery is how long after a recovery a service may still find a straggler, such as an ack that was under way.
const lateRecovery = 10 * time.Second

// checkRecoveries is about the services as a whole. checkUser has looked at each account.
func (r *run) checkRecoveries(ctx context.Context, report *Report) error {
	for _, what := range r.past.failures {
		report.add("other", "", what, nil, nil)
	}
	for _, replica := range bonuses {
		if err := r.refusalOf(ctx, replica); err != nil {
			report.add("other", "", replica+" is not open: "+err.Error(), nil, nil)
		}
	}

	if err := r.readOperations(ctx); err != nil {
		return err
	}
	r.past.checkAlarms(report)
	r.past.checkVersions(report)

	status, err := web.Get[outbox.Status](ctx, r.Client(stack.Registration), "/admin/outbox")
	if err != nil {
		return err
	}
	r.past.checkListed(report, status)
	return nil
}

// checkAlarms wants a cause for each operation: a service recovers after its own loss, and republishes after the bus's.
func (p *past) checkAlarms(report *Report) {
	for _, id := range slices.Sorted(maps.Keys(p.recoveries)) {
		o := p.recoveries[id]
		database := o.Service
		if o.Kind == "republish" {
			database = stack.BusDatabase
		}
		explains := func(l loss) bool {
			return l.database == database && o.At.After(l.began) && o.At.Before(l.ended.Add(lateRecovery))
		}
		if !slices.ContainsFunc(p.losses, explains) {
			what := fmt.Sprintf("a false alarm: %s ran %s (%s), but %s had lost nothing", o.Service, o.Kind, o.Detail, database)
			report.add("other", "", what, nil, nil)
		}
	}
}

func (p *past) checkVersions(report *Report) {
	first := map[announcement]string{}
	for _, id := range slices.Sorted(maps.Keys(p.bus.spends)) {
		place := p.bus.spends[id]
		if other, isTaken := first[place]; isTaken {
			what := fmt.Sprintf("the bonus.spent events %s and %s both have version %d", other, id, place.Version)
			report.add("other", place.User, what, nil, nil)
		}
		first[place] = id
	}
}

// checkListed compares registration's list with what it has lost. A long list is cut, but its count is whole.
func (p *past) checkListed(report *Report, status outbox.Status) {
	lost := p.knownOnlyToOthers()
	report.UsersToList = len(lost)
	var listed []string
	for _, message := range status.LostMessages {
		listed = append(listed, message.Subject)
	}

	for _, user := range without(listed, lost) {
		report.add("other", user, "registration lists a user whom it has not lost", nil, nil)
	}
	if isWhole := status.Lost == int64(len(listed)); isWhole {
		for _, user := range without(lost, listed) {
			report.add("other", user, "registration has lost the user, and does not list it", nil, nil)
		}
	} else if status.Lost != int64(len(lost)) {
		what := fmt.Sprintf("registration has lost %d users, and counts %d", len(lost), status.Lost)
		report.add("other", "", what, nil, nil)
	}
}

// promises is what an account must hold.
type promises struct {
	welcome   int64
	spends    map[string]int64 // by key; 0 if refused
	announced int              // spends that the bus has had
	excused   map[string]bool  // keys of the spends that bonus lost before the bus had them
}

// promisesByUser has all that comes from the past. The clients' histories add the rest.
func (p *past) promisesByUser() map[string]promises {
	all := map[string]promises{}
	for _, s := range p.bus.spends {
		account := all[s.User]
		account.announced++
		all[s.User] = account
	}
	for _, s := range p.spendsGone {
		if p.bus.sawSpend(s.Message) {
			continue
		}
		account := all[s.User]
		if account.excused == nil {
			account.excused = map[string]bool{}
		}
		account.excused[s.Key] = true
		all[s.User] = account
	}
	return all
}

// nameSpends gives each spend that was put back the key that it had before. Its cause is now its message.
func (p *past) nameSpends(streams map[string][]storedEvent) {
	for _, s := range p.spendsGone {
		for i, e := range streams[s.User] {
			if e.Cause == s.Message {
				streams[s.User][i].Cause = s.Key
				streams[s.User][i].WasPutBack = true
			}
		}
	}
}
