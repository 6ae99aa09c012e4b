package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/internal/narrate"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

const notice = "welcome-notice@1"

func externalStory() Scenario {
	withKey := withLedger("calls with a key")
	withKey.NoticeIdempotent = true
	return Scenario{
		Name: "external-effect",
		Summary: "Bonus asks another system, the receiver, to mail each new user. " +
			"One receiver promises to ignore a call whose key it has seen before.",
		Lesson: "No transaction spans two systems. Either the receiver promises to ignore a repeat, " +
			"which is an idempotency contract, or a person has to decide.",
		Users: 1,
		Story: []Cast{withLedger("calls without a key"), withKey},
		Steps: []Step{
			step("A user registers. The receiver sends the mail, but bonus is killed before it hears so.",
				startReceiver, register, awaitAcks, awaitNotice, kill(stack.Bonus), showCalls),
			step("Bonus restarts, and cannot know what happened. It calls again only if it has a key.",
				start(stack.Bonus), settle, showCalls),
			step("An operator asks bonus to handle the event again.",
				replayAll(notice, false)),
			step("If bonus has set the call aside (parked it), a person asks the receiver and settles it.",
				resolveAsSent, showParked, showCalls),
		},
	}
}

// receiver is another system, on loopback. It honours Idempotency-Key, and
// never answers its first call.
type receiver struct {
	*httptest.Server
	mu    sync.Mutex
	calls []call
}

type call struct {
	User string `json:"user_id"`
	key  string
	did  string
}

const mailed = "sends the mail"

// take says what the receiver does with a call, and whether that is its first.
func (r *receiver) take(c call) (did string, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()

	sameKey := func(earlier call) bool { return earlier.key == c.key }
	c.did = mailed
	if c.key != "" && slices.ContainsFunc(r.calls, sameKey) {
		c.did = "ignores it: the same key"
	}
	r.calls = append(r.calls, c)
	return c.did, len(r.calls) == 1
}

func (r *receiver) got() []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

func startReceiver(p *Play, ctx context.Context) error {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		c := call{key: request.Header.Get("Idempotency-Key")}
		_ = json.NewDecoder(request.Body).Decode(&c) // only once the body is read is a dead caller noticed
		p.Request(stack.Bonus, "receiver", "mail user "+narrate.ShortID(c.User))
		did, first := r.take(c)
		p.Note("receiver", did)
		if first {
			<-request.Context().Done()
		}
	}))
	p.receiver = r

	err := p.Start(ctx, stack.Bonus, func(s *process.Spec) {
		s.Consumers = []string{welcome, notice}
		s.NoticeURL = r.URL
		s.NoticeTimeout = 2 * time.Second
	})
	p.Forget() // that restart is no part of the story
	return err
}

func awaitNotice(p *Play, ctx context.Context) error {
	return stack.Until(ctx, "the receiver was called", func() (bool, error) { return len(p.receiver.got()) > 0, nil })
}

func showCalls(p *Play, _ context.Context) error {
	table := process.Table{Columns: []string{"user", "Idempotency-Key", "the receiver"}}
	mails := 0
	for _, c := range p.receiver.got() {
		if c.key != "" {
			c.key = "…" + c.key[len(c.key)-4:]
		}
		if c.did == mailed {
			mails++
		}
		table.Rows = append(table.Rows, []string{narrate.ShortID(c.User), cmp.Or(c.key, "(none)"), c.did})
	}

	caption := fmt.Sprintf("got %s, sent %s", text.Count(len(table.Rows), "call"), text.Count(mails, "mail"))
	p.show("receiver", caption, table)
	return nil
}

func resolveAsSent(p *Play, ctx context.Context) error {
	parked, err := p.Parked(ctx)
	if err != nil {
		return err
	}
	for _, item := range parked {
		p.Request(stack.Person, stack.Bonus, fmt.Sprintf("parked resolve %d --as sent", item.Number))
		request := ledger.Resolve{Number: item.Number, As: "sent", Request: stack.Because("the receiver has it")}
		if _, err := web.Post[struct{}](ctx, p.Client(stack.Bonus), "/admin/parked/resolve", request); err != nil {
			return err
		}
	}
	return nil
}
