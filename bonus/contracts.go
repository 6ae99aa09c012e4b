package bonus

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/variant"
)

const owner = "the bonus team"

// Ledger is the ledger that the service runs with these options, without the service around it, as shared/explore takes it.
func (o Options) Ledger() (core.Config, error) {
	o, err := o.complete()
	all, enabled := o.chosenContracts()
	return core.Config{Contracts: all, Enabled: enabled}, err
}

func (o Options) chosenContracts() (all []ledger.Consumer, enabled []string) {
	if all, enabled = o.contracts(); len(o.Consumers) > 0 {
		enabled = o.Consumers
	}
	return all, enabled
}

// contracts returns every contract that the service can run with these
// options, and the names of those that run unless --consumers says otherwise.
func (o Options) contracts() (all []ledger.Consumer, usual []string) {
	if contracts, found := otherVariants[o.Variant]; found {
		return contracts(o)
	}
	return o.eventContracts(orTwin(o, ledger.Handle(GrantWelcomeBonus), OnUserRegistered))
}

// otherVariants has the contracts of each variant but event.
var otherVariants = map[variant.Variant]func(Options) (all []ledger.Consumer, usual []string){}

// eventContracts are the contracts for user.registered.
func (o Options) eventContracts(welcome ledger.Effect[events.UserRegistered]) (all []ledger.Consumer, usual []string) {
	upTo2 := ledger.Readers[events.UserRegistered]{1: events.UserRegisteredV1, 2: events.UserRegisteredV2}
	upTo3 := ledger.Readers[events.UserRegistered]{1: events.UserRegisteredV1, 2: events.UserRegisteredV2, 3: events.UserRegisteredV3}
	membersV1 := orTwin(o, ledger.Project("members_v1", "user_id", addMemberV1), addMembersV1)
	membersV2 := orTwin(o, ledger.Project("members_v2", "user_id", addMemberV2), addMembersV2)
	contracts := []ledger.Contract[events.UserRegistered]{
		{Name: "welcome-bonus@1", Readers: upTo2, ResultVersion: 1, Effect: welcome},
		{Name: "welcome-bonus@2", Readers: upTo3, ResultVersion: 2, Effect: welcome},
		{Name: "members@1", Readers: upTo2, ResultVersion: 1, Effect: membersV1},
		{Name: "members@2", Readers: upTo3, ResultVersion: 2, Effect: membersV2},
	}
	usual = []string{"welcome-bonus@1", "members@1"}
	if o.NoticeURL != "" {
		usual = append(usual, noticeContract)
		contracts = append(contracts, ledger.Contract[events.UserRegistered]{
			Name: noticeContract, Readers: upTo2, ResultVersion: 1, Effect: ledger.External(o.noticeReceiver()),
		})
	}
	for _, c := range contracts {
		c.Owner, c.Sources, c.Type, c.Unguarded = owner, o.Sources, events.UserRegisteredType, o.ReceiptsOff
		all = append(all, c)
	}
	return all, usual
}
