package bonus

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/variant"
)

// Options are the service's own flags. The zero value is the default.
type Options struct {
	Variant          variant.Variant `default:"event" help:"One of: ${variants}. Only event is safe."`
	Sources          []string        `default:"/registration" help:"The sources to accept messages from."`
	NoticeURL        string          `placeholder:"URL" help:"Where welcome-notice@1 posts each new user."`
	NoticeIdempotent bool            `help:"That receiver promises to honour Idempotency-Key, so calls may be repeated."`
	NoticeTimeout    time.Duration   `default:"10s" help:"How long to wait for that receiver, at most 10s."`
	Batch            bool            `help:"Run the handlers' batch twins, which do the same work faster."`
	SpendToken       string          `placeholder:"TOKEN" help:"Opens spending and an account's history, and nothing else."`

	// Consumers is for Go callers what --consumers is on the command line: the contracts to run.
	Consumers []string `kong:"-"`

	// ReceiptsOff leaves each handler as its own only guard. It has no flag: the
	// demo sets it, so that a result has one cause.
	ReceiptsOff bool `kong:"-"`
}

// Validate refuses options that cannot work.
func (o Options) Validate() error {
	if o.NoticeURL != "" && !isWebAddress(o.NoticeURL) {
		return problem.Invalid("--notice-url must start with http:// or https://")
	}
	if o.NoticeTimeout < 0 || o.NoticeTimeout > limits.RequestTime { // a call must fit in a shutdown
		return problem.Invalid("--notice-timeout must be positive and at most " + limits.RequestTime.String())
	}
	return nil
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func (o Options) withDefaults() Options {
	o.Variant = cmp.Or(o.Variant, variant.Event)
	o.NoticeTimeout = cmp.Or(o.NoticeTimeout, limits.RequestTime)
	o.Consumers = tidy(o.Consumers)
	o.Sources = tidy(o.Sources)
	if len(o.Sources) == 0 {
		o.Sources = []string{events.RegistrationSource}
	}
	return o
}

// tidy trims the items of a list that a person has typed, and drops the empty ones.
func tidy(list []string) []string {
	var tidied []string
	for _, typed := range list {
		if item := strings.TrimSpace(typed); item != "" {
			tidied = append(tidied, item)
		}
	}
	return tidied
}
