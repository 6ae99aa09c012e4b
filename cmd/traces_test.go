package cmd_test

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	. "example.com/bonuslab/shared/pgtest"
)

const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"

// traced registers a user within the caller's trace. It stops the services, which
// exports what is left, and returns each span of that trace as text, by its name.
func traced(s *shell, env ...string) map[string]string {
	var mu sync.Mutex
	spans := map[string]string{}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		_ = proto.Unmarshal(body, &export)
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range export.GetResourceSpans() {
			for _, span := range resource.GetScopeSpans()[0].GetSpans() {
				if hex.EncodeToString(span.GetTraceId()) == traceID {
					spans[span.GetName()] += " tracestate:" + span.GetTraceState()
					for _, attribute := range span.GetAttributes() {
						spans[span.GetName()] += " " + attribute.GetKey() + "=" + attribute.GetValue().GetStringValue()
					}
				}
			}
		}
	}))
	defer receiver.Close()
	s.env = append(env, "OTEL_EXPORTER_OTLP_ENDPOINT="+receiver.URL)
	registration, bonus, _ := s.composeUp("event")
	form := strings.NewReader(`{"email":"ada@example.com"}`)
	request := Must(http.NewRequest(http.MethodPost, registration.URL+"/users", form))(s)
	request.Header = http.Header{
		"Traceparent": {"00-" + traceID + "-00f067aa0ba902b7-01"},
		"Tracestate":  {"shop=a", "edge=b"},
	}
	response, err := http.DefaultClient.Do(request)
	Check(s, err)
	Check(s, response.Body.Close())
	s.settle()
	for _, service := range []running{registration, bonus} {
		process := Must(os.FindProcess(service.pid))(s)
		Check(s, process.Signal(syscall.SIGTERM))
		Equal(s, "its exit status", Must(process.Wait())(s).ExitCode(), 0)
	}
	mu.Lock()
	defer mu.Unlock()
	return spans
}

func trace(s *shell) {
	spans := traced(s)
	const (
		state  = "tracestate:shop=a,edge=b"
		system = "messaging.system=postgresql"
		topic  = "messaging.destination.name=user.registered"
	)
	Contains(s, spans["POST /users"], state)
	Contains(s, spans["publish user.registered"], state, system, topic,
		"messaging.operation.type=send", "messaging.message.id=0")
	Contains(s, spans["process user.registered"], state, system, topic, "messaging.operation.type=process",
		"messaging.consumer.group.name=bonus", "ledger.consumer=welcome-bonus@1", "ledger.decision=effect-recorded")
}

func noTrace(s *shell) { Equal(s, "spans", len(traced(s, "OTEL_TRACES_EXPORTER=none")), 0) }
