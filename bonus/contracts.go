package bonus

import (
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/variant"
)

const (
	owner = "the bonus team"

	// Receipts belong to a contract's name, so the command's is the same in every variant.
	commandContract = "grant-command@1"
	keyedContract   = "keyed-grant@1"
)

// contracts returns every contract that the service can run with these options, and the names of those that do run.
func (o Options) contracts() (all []ledger.Consumer, enabled []string) {
	if contracts, found := otherVariants[o.Variant]; found {
		all, enabled = contracts(o)
	} else {
		all, enabled = o.eventContracts(orTwin(o, ledger.Handle(GrantWelcomeBonus), grantWelcomeBonuses))
		all = append(all, o.keyedGrantContract())
	}
	if len(o.Consumers) > 0 {
		enabled = o.Consumers
	}
	return all, enabled
}

// otherVariants has the contracts of each variant but event. unsafe_variants.go fills it.
var otherVariants = map[variant.Variant]func(Options) (all []ledger.Consumer, enabled []string){}

var (
	upToVersion2 = ledger.Readers[events.UserRegistered]{
		1: events.UserRegisteredV1,
		2: events.UserRegisteredV2,
	}
	upToVersion3 = ledger.Readers[events.UserRegistered]{
		1: events.UserRegisteredV1,
		2: events.UserRegisteredV2,
		3: events.UserRegisteredV3,
	}
)

// eventContracts are the contracts for user.registered.
func (o Options) eventContracts(
	welcome ledger.Effect[events.UserRegistered],
) (all []ledger.Consumer, enabled []string) {
	membersV1 := orTwin(o, ledger.Project("members_v1", "user_id", addMemberV1), addMembersV1)
	membersV2 := orTwin(o, ledger.Project("members_v2", "user_id", addMemberV2), addMembersV2)
	contracts := []ledger.Contract[events.UserRegistered]{
		{Name: "welcome-bonus@1", Readers: upToVersion2, ResultVersion: 1, Effect: welcome},
		{Name: "welcome-bonus@2", Readers: upToVersion3, ResultVersion: 2, Effect: welcome},
		{Name: "members@1", Readers: upToVersion2, ResultVersion: 1, Effect: membersV1},
		{Name: "members@2", Readers: upToVersion3, ResultVersion: 2, Effect: membersV2},
	}
	enabled = []string{"welcome-bonus@1", "members@1"}

	if o.NoticeURL != "" {
		contracts = append(contracts, ledger.Contract[events.UserRegistered]{
			Name: noticeContract, Readers: upToVersion2, ResultVersion: 1, Effect: ledger.External(o.noticeReceiver()),
		})
		enabled = append(enabled, noticeContract)
	}

	for _, c := range contracts {
		c.Owner = owner
		c.Sources = o.Sources
		c.Type = events.UserRegisteredType
		c.Concurrent = true // each handler reads and writes one user's rows
		c.Unguarded = o.ReceiptsOff
		all = append(all, c)
	}
	return all, enabled
}

// keyedGrantContract reads version 2 of bonus.grant, the command that says why.
func (o Options) keyedGrantContract() ledger.Consumer {
	return ledger.Contract[events.KeyedGrant]{
		Name:          keyedContract,
		Owner:         owner,
		Sources:       o.Sources,
		Type:          events.BonusGrantType,
		Readers:       ledger.Readers[events.KeyedGrant]{2: events.BonusGrantV2},
		Leaves:        map[int]string{1: commandContract},
		ResultVersion: 1,
		Effect:        ledger.Handle(grantForKey),
		Unguarded:     o.ReceiptsOff,
	}
}
