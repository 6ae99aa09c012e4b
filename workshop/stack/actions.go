package stack

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/operation"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/process"
)

// Person is the actor in the journal who uses and operates the services.
const Person = "you"

// Because is an operation's reason, given by the demo.
func Because(reason string) operation.Request { return operation.Request{Reason: reason, By: "demo"} }

// Client calls the named process or, if that is down, a replica of it.
func (s *Stack) Client(name string) web.Client {
	for _, candidate := range append([]string{name}, s.Running()...) {
		c := s.child(candidate)
		if strings.HasPrefix(candidate, name) && c.serves() {
			return web.Client{URL: c.url, Token: s.Token}
		}
	}
	return web.Client{}
}

// Register registers a new user and returns the id.
func (s *Stack) Register(ctx context.Context) (string, error) { return s.RegisterAs(ctx, "") }

// RegisterAs is Register for a user whom the journal calls by a name.
func (s *Stack) RegisterAs(ctx context.Context, name string) (string, error) {
	request := "POST /users"
	if name != "" {
		request += ", for " + name
	}
	s.Request(Person, Registration, request)

	form := registration.Form{Email: events.NewID() + "@example.com"}
	user, err := web.Post[registration.User](ctx, s.Client(Registration), "/users", form)
	return user.ID, err
}

// Resend has registration send one user's message again, or with no user, all.
func (s *Stack) Resend(ctx context.Context, user string) error {
	s.Request(Person, Registration, "resend")
	request := outbox.Resend{Request: Because("a message may have been lost"), User: user, All: user == ""}
	_, err := web.RunJob[outbox.Resent](ctx, s.Client(Registration), "/admin/outbox/resend", request, nil)
	return err
}

// Sent returns the first message that registration wrote for a user.
func (s *Stack) Sent(ctx context.Context, user string) (events.Envelope, error) {
	db, err := s.DB(ctx, Registration)
	if err != nil {
		return events.Envelope{}, err
	}
	payload, err := postgres.One[[]byte](ctx, db,
		`SELECT payload FROM outbox WHERE subject = $1 ORDER BY number LIMIT 1`, user)
	if err != nil {
		return events.Envelope{}, fmt.Errorf("find the message about %s: %w", user, err)
	}
	return events.Parse(payload)
}

// ResendWithNewID sends a user's message again, as a hasty script would.
func (s *Stack) ResendWithNewID(ctx context.Context, user string) error {
	e, err := s.Sent(ctx, user)
	if err != nil {
		return err
	}
	e.ID = events.NewID()
	return s.Send(e)
}

// Send puts a message on the topic of its type.
func (s *Stack) Send(e events.Envelope) error {
	payload, err := e.Marshal()
	if err != nil {
		return err
	}
	return s.Publish(e.Type, payload)
}

// SendNew puts a new message from registration's source on the bus.
func (s *Stack) SendNew(eventType string, schemaVersion int, data events.Data) error {
	e, err := events.New(events.RegistrationSource, eventType, schemaVersion, data)
	if err != nil {
		return err
	}
	return s.Send(e)
}

// Publish puts any bytes on the bus, as one batch.
func (s *Stack) Publish(topic string, payloads ...[]byte) error {
	msgs := make([]*message.Message, len(payloads))
	for i, payload := range payloads {
		msgs[i] = message.NewMessage("", payload)
		s.Add(process.Observation{Kind: process.Published, From: Person, To: "bus"}.Of(payload))
	}
	return s.Bus.Publish(topic, msgs...)
}

// Topic is the one that registration sends on.
func (s *Stack) Topic() string {
	if s.VariantOf(Registration).SendsCommand() {
		return events.BonusGrantType
	}
	return events.UserRegisteredType
}

// Arm makes a fault strike a process. wait returns once it has, and fails if it does not.
func (s *Stack) Arm(name string, fault process.Fault, skip ...int) (wait func(context.Context) error, err error) {
	want := s.Fired(fault) + max(1, len(skip))
	wait = func(ctx context.Context) error {
		what := fmt.Sprintf("the fault %s fired in %s", fault, name)
		return Until(ctx, what, func() (bool, error) { return s.Fired(fault) >= want, nil })
	}
	return wait, s.Order(name, process.Order{Arm: fault, Skip: skip})
}

// Unsent is how many messages wait in the outbox.
func (s *Stack) Unsent(ctx context.Context) (int64, error) {
	status, err := web.Get[outbox.Status](ctx, s.Client(Registration), "/admin/outbox")
	return status.Unsent, err
}

// Status is the bonus service's own report.
func (s *Stack) Status(ctx context.Context) (ledger.Status, error) {
	return web.Get[ledger.Status](ctx, s.Client(Bonus), "/admin/status")
}

// Settle waits until the outbox is sent, the bus is acked and no call is owed.
func (s *Stack) Settle(ctx context.Context) error {
	return Until(ctx, "every message was handled", func() (bool, error) {
		unsent, err := s.Unsent(ctx)
		if err != nil || unsent > 0 {
			return false, err
		}
		status, err := s.Status(ctx)
		return status.Backlog+status.Retrying+status.CallsOwed == 0 && !status.CatchingUp, err
	})
}

// Balance is a user's balance, or 0 without an account.
func (s *Stack) Balance(ctx context.Context, user string) (int64, error) {
	account, err := web.Get[bonus.Account](ctx, s.Client(Bonus), "/accounts/"+user)
	if web.HasStatus(err, http.StatusNotFound) {
		return 0, nil
	}
	return account.Balance, err
}

// Audit has the bonus service check, total and perhaps repair all accounts.
func (s *Stack) Audit(ctx context.Context, repair bool) (bonus.Audited, error) {
	request := bonus.Audit{Repair: repair, Request: Because("granted twice")}
	return web.RunJob[bonus.Audited](ctx, s.Client(Bonus), "/admin/audit", request, nil)
}

// Evidence is what happened to a user's messages.
func (s *Stack) Evidence(ctx context.Context, user string) ([]ledger.Evidence, error) {
	return web.All[ledger.Evidence](ctx, s.Client(Bonus), "/admin/evidence", url.Values{"user": {user}})
}

// Parked lists the open parked items.
func (s *Stack) Parked(ctx context.Context) ([]ledger.Parked, error) {
	return web.All[ledger.Parked](ctx, s.Client(Bonus), "/admin/parked", nil)
}

// Replay asks the bonus service for a replay.
func (s *Stack) Replay(ctx context.Context, r ledger.Replay) (ledger.Replayed, error) {
	r.Request = Because("to be sure after an outage")
	return web.RunJob[ledger.Replayed](ctx, s.Client(Bonus), "/admin/replay", r, nil)
}

// Spend spends from a user's account under an idempotency key.
func (s *Stack) Spend(ctx context.Context, name, user, key string, amount int64) (bonus.Account, error) {
	client := s.Client(name)
	client.Key = key
	return web.Post[bonus.Account](ctx, client, "/accounts/"+user+"/spend", map[string]int64{"amount": amount})
}
