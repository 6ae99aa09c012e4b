package bus_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"example.com/bonuslab/shared/bus"
	"example.com/bonuslab/shared/events"
	. "example.com/bonuslab/shared/pgtest"
)

func (l limited) send(header nats.Header, body string) {
	Must(l.js.PublishMsg(l.Context(), &nats.Msg{Subject: topic, Header: header, Data: []byte(body)}))(l)
}

func TestEveryReaderGetsAnEventInBinaryModeAsTheSameStructuredOne(t *testing.T) {
	l := under(t, setup{stream: &streamConfig{}})
	ctx := t.Context()
	l.send(nats.Header{
		"Ce-Specversion": {"1.0"}, "ce-id": {"100%"}, "CE-SOURCE": {"/a%20b"}, "ce-subject": {"Zo%C3%AB"},
		"Content-Type": {"application/json"}, "ce-data": {"no attribute"}, "Other": {"header"},
	}, `{"a": 1}`)
	const want = `{"subject":"Zoë","datacontenttype":"application/json","id":"100%","source":"/a%20b",` +
		`"specversion":"1.0","data":{"a": 1}}`

	Equal(t, "in a batch", l.take(l.subscribe("g"), 1), []string{want})
	Equal(t, "by position", string(Must(l.Read(ctx, topic, 0, 1))(t)[0].Payload), want)
	single := bus.MessageSubscriber(l.Bus, "single")
	defer single.Close()
	Equal(t, "on its own", string((<-Must(single.Subscribe(ctx, topic))(t)).Payload), want)
	for _, others := range []int{0, 200} { // a short stream is read in another way
		l.publish(slices.Repeat([]string{`{"subject":"bob"}`}, others)...)
		var found []string
		visit := func(_ int64, payload []byte) { found = append(found, string(payload)) }
		Check(t, l.Find(ctx, topic, []string{"zoë"}, visit))
		Equal(t, "found", found, []string{want})
		Equal(t, "copies", Must(l.Copies(ctx, topic, []byte(want)))(t), []int64{1})
	}
}

func TestAStructuredEventStaysAsItIsWhateverItsHeaders(t *testing.T) {
	l := under(t, setup{stream: &streamConfig{}})
	const event = `{"specversion":"1.0","id":"1"}`
	l.send(nats.Header{"ce-id": {"1"}}, event)
	l.send(nats.Header{"ce-specversion": {"1.0"}, "Content-Type": {"Application/CloudEvents+json"}}, event)
	Equal(t, "read", l.take(l.subscribe("g"), 2), []string{event, event})
}

func TestAMalformedEventInBinaryModeKeepsItsID(t *testing.T) {
	l := under(t, setup{stream: &streamConfig{}})
	in := l.subscribe("g")
	for _, c := range []struct {
		header      string
		values      []string
		body, cause string
	}{
		{header: "ce-time", values: []string{"noon"}, body: "{}", cause: "time must be"},
		{header: "ce-subject", values: []string{"ada", "bob"}, cause: "subject must be a string"},
		{header: "ce-datacontenttype", values: []string{"text/xml"}, body: "<ada/>", cause: "text/xml"},
		{body: "\xffada", cause: "must be JSON"},
		{body: `{"a":"ada","a":2}`, cause: "must be JSON"},
		{header: "ce-type", body: strings.Repeat("[", 99) + strings.Repeat("]", 99), cause: "type is missing"},
	} {
		header := nats.Header{
			"ce-specversion": {"1.0"}, "ce-id": {"7"}, "ce-source": {"/shop"}, "ce-type": {topic}, "ce-schemaversion": {"1"},
		}
		if c.header != "" {
			header[c.header] = c.values
		}
		l.send(header, c.body)
		payload := l.take(in, 1)[0]
		envelope, err := events.Parse([]byte(payload))
		Refused(t, err, c.cause)
		Equal(t, "id", envelope.ID, "7")
		if strings.Contains(c.body, "ada") {
			Contains(t, payload, "ada")
		}
	}
}
