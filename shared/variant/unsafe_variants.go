package variant

// These exist to fail. A team can delete this file, with the others of its name.
const (
	Command      Variant = "command"       // bonus.grant, no guard
	CommandDedup Variant = "command-dedup" // bonus.grant, a receipt
	EventNaive   Variant = "event-naive"   // user.registered, no guard
)

func init() { all = append([]Variant{Command, CommandDedup, EventNaive}, all...) }

// SendsCommand reports whether the message is bonus.grant.
func (v Variant) SendsCommand() bool { return v == Command || v == CommandDedup }

// Unguarded reports whether the bonus service checks nothing at all.
func (v Variant) Unguarded() bool { return v == Command || v == EventNaive }
