package ledger_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

var mailing = contract("mail@1", placed, ledger.External(ledger.Receiver[order]{
	Timeout: time.Minute,
	Call:    func(context.Context, ledger.Message[order], string) error { return nil },
}))

func (s shop) column(query string) []string {
	return Must(postgres.Select[string](s.Context(), s.db, query))(s)
}

func (s shop) callKeys() []string {
	return s.column(`SELECT business_key FROM ledger_intents ORDER BY number`)
}

func (s shop) forget(subject string) (erased int64) {
	return Must(s.Forget(s.Context(), placed, subject, nil))(s)
}

// kept are the ids of the messages whose bytes the inbox has.
func (s shop) kept() []string {
	return s.column(`SELECT id FROM ledger_inbox WHERE length(payload) > 0 ORDER BY number`)
}

// lowerWhatIsStored leaves the tables as release 682f410 would have written them.
func (s shop) lowerWhatIsStored() {
	Exec(s, s.db, `
		UPDATE ledger_inbox SET subject = lower(subject), any_case = DEFAULT;
		UPDATE ledger_forgotten SET subject = lower(subject), any_case = DEFAULT;
		UPDATE ledger_intents SET business_key = lower(business_key), any_case = DEFAULT`)
}

func TestSubjectsThatDifferInLetterCaseGetACallEach(t *testing.T) {
	s := open(t, running(mailing))
	s.receive(event("1", "ab3x"), event("2", "aB3x"), event("3", "Ab3X"), event("4", "aB3x"))
	Equal(t, "calls", s.callKeys(), []string{"mail ab3x", "mail aB3x", "mail Ab3X"})
}

func TestAUUIDIsOneSubjectInEitherCase(t *testing.T) {
	const lower, upper = "0b9d3c52-aaaa-4bbb-8ccc-1234567890ab", "0B9D3C52-AAAA-4BBB-8CCC-1234567890AB"
	s := open(t, running(mailing))
	s.receive(event("1", upper), event("2", lower))
	Equal(t, "calls", s.callKeys(), []string{"mail " + lower})
}

func TestForgettingASubjectSparesOneThatDiffersInLetterCase(t *testing.T) {
	s := open(t, running(shipping))
	s.receive(event("1", "aB3x"), event("2", "Ab3X"), event("3", "ab3x"))

	Equal(t, "erased", s.forget("aB3x")+s.forget("ab3x"), 2)
	s.receive(event("4", "aB3x"), event("5", "Ab3X"))

	Equal(t, "kept", s.kept(), []string{"2", "5"})
	Equal(t, "the other's evidence", s.decisions("Ab3X"), decisions{ledger.Recorded, ledger.Recorded})
}

func TestAKeyStoredInLowerCaseStillGuards(t *testing.T) {
	s := open(t, running(mailing))
	s.receive(event("1", "aB3x"))
	s.lowerWhatIsStored()

	s.receive(event("2", "aB3x"))
	Equal(t, "calls", s.callKeys(), []string{"mail ab3x"})
	Equal(t, "its evidence", s.decisions("aB3x"), decisions{ledger.Recorded, ledger.AlreadyPresent})
}

func TestATombstoneStoredInLowerCaseStillGuards(t *testing.T) {
	s := open(t, running(shipping))
	s.forget("aB3x")
	s.lowerWhatIsStored()

	s.receive(event("1", "aB3x"))
	Equal(t, "shipments", s.shipments(), 0)
	Equal(t, "kept", len(s.kept()), 0)
}

func TestForgetTellsApartMessagesStoredInLowerCase(t *testing.T) {
	s := open(t, running(shipping))
	s.receive(event("1", "aB3x"), event("2", "Ab3X"))
	s.lowerWhatIsStored()

	Equal(t, "erased for a third spelling", s.forget("ab3x"), 0)
	Equal(t, "erased", s.forget("aB3x"), 1)
	Equal(t, "kept", s.kept(), []string{"2"})
}

func TestForgetLeavesAnUnreadableMessageToAPerson(t *testing.T) {
	s := open(t, running(shipping))
	other, own := []byte(`{"order_id":"1427"`), []byte(`{"order_id":"42"`)
	s.receive(event("1", "42"), event("2", "1427"), message.NewMessage("", other), message.NewMessage("", own))

	Equal(t, "erased", s.forget("42"), 1)
	doubtful := Must(s.Doubtful(t.Context(), placed, "42"))(t)
	Equal(t, "doubtful", doubtful, []ledger.DoubtfulItem{
		{Number: 1, Topic: placed, Payload: other},
		{Number: 2, Topic: placed, Payload: own},
	})

	Check(t, s.Attribute(t.Context(), 2, "42"))
	Equal(t, "erased on a person's word", s.forget("42"), 1)
	parked := s.parked()
	Equal(t, "parked", len(parked), 1)
	Equal(t, "its bytes", s.show(parked[0]).Payload, other)
	Equal(t, "the readable one is kept", slices.Contains(s.kept(), "2"), true)
}
