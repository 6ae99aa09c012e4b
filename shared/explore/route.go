package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"

	"example.com/bonuslab/shared/text"
)

// Request is what a client sends to a subject's Routes. It sends it again until it gets
// an answer that is final: any but 408, 429 and those from 500.
type Request struct {
	Method string // POST if it is empty
	Path   string
	Header http.Header // its Content-Type is application/json unless it says otherwise
	Body   string
}

// Answer is a final one, which has reached the client.
type Answer struct {
	Request int // from 1
	Status  int
	Body    string
}

func (r Request) method() string { return cmp.Or(r.Method, http.MethodPost) }

func (r Request) forServer(ctx context.Context) (*http.Request, error) {
	if !strings.HasPrefix(r.Path, "/") {
		return nil, fmt.Errorf("the path %s must begin with /", text.Quote(r.Path))
	}
	request, err := http.NewRequestWithContext(ctx, r.method(), "http://localhost"+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	request.RequestURI = r.Path
	request.RemoteAddr = "127.0.0.1:1"
	request.Header = withJSONType(r.Header)
	return request, nil
}

func withJSONType(header http.Header) http.Header {
	complete := http.Header{"Content-Type": {"application/json"}}
	for name, values := range maps.All(header) {
		complete[http.CanonicalHeaderKey(name)] = values
	}
	return complete
}

func (p *Process) serve(ctx context.Context, j job) ending {
	request, err := j.request.forServer(ctx)
	if err != nil {
		return ending{err: err}
	}
	response := httptest.NewRecorder()
	p.built.routes.ServeHTTP(response, request)

	answer := Answer{Request: j.number - len(p.run.search.Messages), Status: response.Code, Body: response.Body.String()}
	isFinal := answer.Status < http.StatusInternalServerError &&
		answer.Status != http.StatusRequestTimeout && answer.Status != http.StatusTooManyRequests
	return p.answered(answer, isFinal)
}

// answered makes a step of a final answer, which stands for the ack.
func (p *Process) answered(a Answer, isFinal bool) ending {
	end := p.returned(nil)
	if end.diagnosis != nil {
		return end
	}
	if !isFinal {
		return ending{err: errors.New(strings.TrimSpace(fmt.Sprint(a.Status, " ", text.Short(oneLine(a.Body), 200))))}
	}

	p.oneStep.Lock()
	defer p.oneStep.Unlock()
	s := Step{Kind: "ack", Text: fmt.Sprint("answers ", a.Status)}
	if p.program == nil { // a rule sees only the answers to Requests
		s.outsideSees = fmt.Sprint(a)
	}
	return ending{err: p.stopBefore(s, func(*Step) { p.run.outside.addAnswer(a) })}
}
