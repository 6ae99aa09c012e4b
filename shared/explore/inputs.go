package explore

import (
	"context"
	"fmt"
	"slices"

	"github.com/ThreeDotsLabs/watermill/message"
)

// input is a message or a request: one of the subject's own, or a message that a schedule has published.
type input struct {
	label   string // such as "message 1"
	message *message.Message
	request *Request

	receiver receiver
	topic    string // on which it was published
}

// mayRenew is false for a message that was published: its publisher's own code chooses the id.
func (in input) mayRenew() bool { return in.message != nil && in.topic == "" }

// says ends the sentence with which a consumer first gets it.
func (in input) says() string {
	switch {
	case in.request != nil:
		return oneLine(fmt.Sprintf(": %s %s %s", in.request.method(), in.request.Path, in.request.Body))
	case in.topic != "":
		return ", from " + in.topic + ": " + dataOf(in.message)
	}
	return ": " + oneLine(dataOf(in.message))
}

// inputs are the subject's own, in the usual order.
func (s Subject) inputs() []input {
	var all []input
	to := receiver{isLedger: s.Handler == nil && s.Ledger != nil}
	for i, m := range s.Messages {
		all = append(all, input{label: fmt.Sprint("message ", i+1), message: m, receiver: to})
	}
	for i := range s.Requests {
		all = append(all, input{label: fmt.Sprint("request ", i+1), request: &s.Requests[i]})
	}
	return all
}

const mostInputs = 90 // a token has two digits for the number

// deliverPublished queues what has been published since the last look, for whoever subscribes to it.
func (r *run) deliverPublished(ctx context.Context) error {
	if len(r.search.Subscribers) == 0 && !r.search.Forward {
		return nil
	}
	news := r.outside.publishedSince(r.delivered)
	r.delivered += len(news)
	if r.jobEnded {
		committed, err := r.newInOutbox(ctx)
		if err != nil {
			return err
		}
		news = append(news, committed...)
	}

	for _, p := range news {
		for _, to := range r.search.receiversOf(p.Topic) {
			number := len(r.inputs) + 1
			label := fmt.Sprint("message ", number-len(r.search.Requests))
			in := input{label: label, message: p.Message, receiver: to, topic: p.Topic}
			r.inputs = append(r.inputs, in)
			r.queue = append(r.queue, &job{number: number, input: in})
		}
	}
	if len(r.inputs) > mostInputs && r.diagnosis == nil {
		r.story = r.story[:min(len(r.story), 30)]
		r.diagnosis = diagnosed(Loops, fmt.Sprintf("The flow does not end: %d messages have led to more.", mostInputs))
	}
	return nil
}

func (s *search) receiversOf(topic string) []receiver {
	var all []receiver
	if s.Subscribers[topic] != nil {
		all = append(all, receiver{topic: topic})
	}
	if s.Forward && slices.Contains(s.ledgerTypes, topic) {
		all = append(all, receiver{isLedger: true})
	}
	return all
}

// noteUndelivered says where a flow goes on that the search has not followed.
func (s *search) noteUndelivered(published []Published) {
	for _, p := range published {
		switch {
		case len(s.receiversOf(p.Topic)) > 0:
		case slices.Contains(s.ledgerTypes, p.Topic):
			s.note("What is published to " + p.Topic + " is not delivered to the contract that reads it. " +
				"To search that too, set Subject.Forward.")
		case s.Handler != nil:
			s.note("What is published to " + p.Topic + " is delivered to nobody. " +
				"To search its handler too, name that in Subject.Subscribers.")
		}
	}
}
