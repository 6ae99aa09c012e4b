package scenario

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"example.com/bonuslab/shared/text"
	"example.com/bonuslab/workshop/process"
	"example.com/bonuslab/workshop/stack"
)

// receiver is another system, on loopback. It honours Idempotency-Key, and
// never answers its first call.
type receiver struct {
	*httptest.Server
	calls, notices atomic.Int64
	keys           sync.Map
}

func startReceiver(p *Play, ctx context.Context) error {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body) // only then is a dead caller noticed
		key := request.Header.Get("Idempotency-Key")
		if _, repeated := r.keys.LoadOrStore(key, true); repeated && key != "" {
			p.Request(stack.Bonus, "receiver", "POST, ignored: the same Idempotency-Key")
		} else {
			r.notices.Add(1)
			p.Request(stack.Bonus, "receiver", "POST, and a notice goes out")
		}
		if r.calls.Add(1) == 1 {
			<-request.Context().Done()
		}
	}))
	p.receiver = r
	return p.Start(ctx, stack.Bonus, func(s *process.Spec) { s.NoticeURL, s.NoticeTimeout = r.URL, 2*time.Second })
}

func awaitNotice(p *Play, ctx context.Context) error {
	return stack.Until(ctx, "the receiver was called", func() (bool, error) { return p.receiver.calls.Load() > 0, nil })
}

func showNotices(p *Play, _ context.Context) error {
	p.Note("receiver", fmt.Sprintf("got %s, sent %s", text.Count(p.receiver.calls.Load(), "call"), text.Count(p.receiver.notices.Load(), "notice")))
	return nil
}
