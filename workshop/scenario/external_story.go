package scenario

import (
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
	withoutKey := withLedger("calls without a key")
	withoutKey.Shows = "sendNotice"
	withKey := withoutKey
	withKey.Label = "calls with a key"
	withKey.NoticeIdempotent = true
	return Scenario{
		Name: "external-effect",
		Summary: "Bonus asks another system, the receiver, to mail each new user. " +
			"A call may carry a key, and the receiver ignores a key that it has seen.",
		Question: Question{
			Ask:     "Bonus is killed during its call. Must a person step in?",
			Choices: yesOrNo,
			answer:  neededAPerson,
		},
		Lesson: "No transaction spans two systems. " +
			"Either the receiver promises to ignore a repeat, or a person has to decide.",
		Story: []Cast{withoutKey, withKey},
		Steps: []Step{
			step("Ann registers. The receiver sends the mail, but bonus is killed before it hears so.",
				startReceiver, register, awaitAcks, awaitNotice, kill(stack.Bonus)),
			step("Bonus restarts, and cannot know whether the mail went out.",
				start(stack.Bonus), settle),
			step("If bonus has parked the call (set it aside), a person asks the receiver, and settles it.",
				resolveAsSent, showCalls),
		},
	}
}

func neededAPerson(p *Play, ctx context.Context) (Answer, error) {
	parked, err := rows[int64](ctx, p, stack.Bonus, `SELECT number FROM ledger_parked`)
	if len(parked) > 0 {
		why := "After the kill in step 1, a second call could mail Ann twice. So a person had to decide."
		return Answer{Choice: yes, Why: why}, err
	}
	why := "After the kill in step 1, bonus has just called again. The receiver knew the key, and sent no second mail."
	return Answer{Choice: no, Why: why}, err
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

func (c call) withKey() string {
	if c.key == "" {
		return ""
	}
	return ", key " + narrate.ShortID(c.key)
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
		p.Request(stack.Bonus, "receiver", "mail "+p.nameOf(c.User)+c.withKey())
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
	table := process.Table{Columns: []string{"the call", "the receiver"}}
	mails := 0
	for _, c := range p.receiver.got() {
		if c.did == mailed {
			mails++
		}
		table.Rows = append(table.Rows, []string{"mail " + p.nameOf(c.User) + c.withKey(), c.did})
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
		p.Request(stack.Person, stack.Bonus, "I have asked: the mail went out")
		request := ledger.Resolve{Number: item.Number, As: "sent", Request: stack.Because("the receiver has it")}
		if _, err := web.Post[struct{}](ctx, p.Client(stack.Bonus), "/admin/parked/resolve", request); err != nil {
			return err
		}
	}
	return nil
}
