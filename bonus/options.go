package bonus

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
)

// Options are the choices that shape the contracts. The zero value is the default.
type Options struct {
	Variant          variant.Variant `default:"event" help:"One of: ${variants=event}. Only event is safe."`
	From             variant.Variant `json:",omitzero" placeholder:"VARIANT" help:"During a cutover to events: the command variant that the database has had."`
	Consumers        []string        `placeholder:"A,B" help:"The contracts to run (default: welcome-bonus@1,members@1, and welcome-notice@1 with --notice-url). Add keyed-grant@1 to take keyed grants."`
	Sources          []string        `default:"/registration" help:"The sources to accept messages from."`
	NoticeURL        string          `placeholder:"URL" help:"Where welcome-notice@1 posts each new user."`
	NoticeIdempotent bool            `help:"That receiver promises to honour Idempotency-Key, so calls may be repeated."`
	NoticeTimeout    time.Duration   `default:"10s" help:"How long to wait for that receiver, at most 10s."`
	Batch            bool            `help:"Run the handlers' batch twins, which do the same work faster."`

	// ReceiptsOff leaves each handler as its own only guard. It has no flag: the
	// demo sets it, so that a result has one cause.
	ReceiptsOff bool `kong:"-"`
}

// complete fills in the defaults, and refuses what cannot work.
func (o Options) complete() (Options, error) {
	o.Variant, o.NoticeTimeout = cmp.Or(o.Variant, variant.Event), cmp.Or(o.NoticeTimeout, limits.RequestTime)
	o.Sources, o.Consumers = tidy(o.Sources), tidy(o.Consumers)
	if len(o.Sources) == 0 {
		o.Sources = []string{events.RegistrationSource}
	}
	if err := o.Variant.CheckFrom(o.From); err != nil {
		return o, problem.Invalid(err.Error())
	}
	u, err := url.Parse(o.NoticeURL)
	switch {
	case o.NoticeURL == "" && slices.Contains(o.Consumers, noticeContract):
		return o, problem.Invalid(noticeContract + " needs --notice-url")
	case o.NoticeURL != "" && (err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https")):
		return o, problem.Invalid("--notice-url must start with http:// or https://")
	case o.NoticeTimeout < 0 || o.NoticeTimeout > limits.RequestTime: // a call must fit in a shutdown
		return o, problem.Invalid("--notice-timeout must be positive and at most " + limits.RequestTime.String())
	}
	return o, nil
}

func tidy(list []string) (tidied []string) {
	for _, item := range list {
		if item = strings.TrimSpace(item); item != "" {
			tidied = append(tidied, item)
		}
	}
	return tidied
}
