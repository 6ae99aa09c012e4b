package bonus

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/ledger/core"
	"example.com/bonuslab/shared/variant"
)

const (
	owner = "the bonus team"

	// Receipts belong to a contract's name, so the command's is the same in every variant.
	commandContract = "grant-command@1"
	keyedContract   = "keyed-grant@1"
)

// Ledger is the ledger that the service runs with these options, without the service around it, as shared/explore takes it.
func (o Options) Ledger() (core.Config, error) {
	o, err := o.complete()
	all, enabled := o.chosenContracts(o.From != "")
	return core.Config{Contracts: all, Enabled: enabled}, err
}

// chosenContracts always has the command contract for a database that has had commands: one can come late.
func (o Options) chosenContracts(hadCommands bool) (all []ledger.Consumer, enabled []string) {
	if all, enabled = o.contracts(); len(o.Consumers) > 0 {
		enabled = o.Consumers
	}
	if hadCommands {
		enabled = append(enabled, commandContract)
	}
	return all, enabled
}

// contracts returns every contract that the service can run with these
// options, and the names of those that run unless --consumers says otherwise.
func (o Options) contracts() (all []ledger.Consumer, usual []string) {
	if contracts, found := otherVariants[o.Variant]; found {
		return contracts(o)
	}
	all, usual = o.eventContracts(orTwin(o, ledger.Handle(GrantWelcomeBonus), OnUserRegistered))
	return append(all, o.grantContracts()...), usual
}

// otherVariants has the contracts of each variant but event.
var otherVariants = map[variant.Variant]func(Options) (all []ledger.Consumer, usual []string){}

// eventContracts are the contracts for user.registered.
func (o Options) eventContracts(welcome ledger.Effect[events.UserRegistered]) (all []ledger.Consumer, usual []string) {
	upTo2 := ledger.Readers[events.UserRegistered]{1: events.UserRegisteredV1, 2: events.UserRegisteredV2}
	upTo3 := ledger.Readers[events.UserRegistered]{1: events.UserRegisteredV1, 2: events.UserRegisteredV2, 3: events.UserRegisteredV3}
	membersV1 := orTwin(o, ledger.Project("members_v1", "user_id", addMemberV1), addMembersV1)
	membersV2 := orTwin(o, ledger.Project("members_v2", "user_id", addMemberV2), addMembersV2)
	// These are Concurrent because each handler reads and writes one user's rows.
	contracts := []ledger.Contract[events.UserRegistered]{
		{Name: "welcome-bonus@1", Readers: upTo2, ResultVersion: 1, Effect: welcome, Concurrent: true},
		{Name: "welcome-bonus@2", Readers: upTo3, ResultVersion: 2, Effect: welcome, Concurrent: true},
		{Name: "members@1", Readers: upTo2, ResultVersion: 1, Effect: membersV1, Concurrent: true},
		{Name: "members@2", Readers: upTo3, ResultVersion: 2, Effect: membersV2, Concurrent: true},
	}
	usual = []string{"welcome-bonus@1", "members@1"}
	if o.NoticeURL != "" {
		usual = append(usual, noticeContract)
		contracts = append(contracts, ledger.Contract[events.UserRegistered]{
			Name: noticeContract, Readers: upTo2, ResultVersion: 1, Effect: ledger.External(o.noticeReceiver()), Concurrent: true,
		})
	}
	for _, c := range contracts {
		c.Owner, c.Sources, c.Type, c.Unguarded = owner, o.Sources, events.UserRegisteredType, o.ReceiptsOff
		all = append(all, c)
	}
	return all, usual
}

// grantContracts are the event variant's contracts for bonus.grant. Each reads one version.
func (o Options) grantContracts() []ledger.Consumer {
	return []ledger.Consumer{
		ledger.Contract[events.BonusGrant]{
			Name: commandContract, Owner: owner, Sources: o.Sources, Type: events.BonusGrantType,
			Readers: ledger.Readers[events.BonusGrant]{1: events.BonusGrantV1}, Leaves: map[int]string{2: keyedContract},
			ResultVersion: 1, Effect: ledger.Handle(grantUnlessHad), Unguarded: o.ReceiptsOff,
		},
		ledger.Contract[events.KeyedGrant]{
			Name: keyedContract, Owner: owner, Sources: o.Sources, Type: events.BonusGrantType,
			Readers: ledger.Readers[events.KeyedGrant]{2: events.BonusGrantV2}, Leaves: map[int]string{1: commandContract},
			ResultVersion: 1, Effect: ledger.Handle(grantForKey), Unguarded: o.ReceiptsOff,
		},
	}
}
