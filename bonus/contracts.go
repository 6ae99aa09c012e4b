package bonus

import (
	"context"
	"database/sql"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/variant"
)

type registered = ledger.Contract[events.UserRegistered]

// contracts returns every contract that the service can run with these options.
func (o Options) contracts() []ledger.Consumer {
	if o.Variant.SendsCommand() {
		return []ledger.Consumer{ledger.Contract[events.BonusGrant]{
			Name: "grant-command@1", Owner: "the bonus team", Sources: o.Sources, Type: events.BonusGrantType,
			Readers:       ledger.Readers[events.BonusGrant]{1: events.BonusGrantV1},
			ResultVersion: 1, Effect: ledger.Local(OnGrantCommand), Unguarded: o.Variant.Unguarded(),
		}}
	}
	upTo2 := ledger.Readers[events.UserRegistered]{1: events.UserRegisteredV1, 2: events.UserRegisteredV2}
	upTo3 := ledger.Readers[events.UserRegistered]{1: events.UserRegisteredV1, 2: events.UserRegisteredV2, 3: events.UserRegisteredV3}
	welcome := ledger.Local(OnUserRegistered)
	if o.Variant == variant.EventNaive {
		welcome = ledger.Local(onUserRegisteredNaively)
	}
	all := []registered{
		{Name: "welcome-bonus@1", Readers: upTo2, ResultVersion: 1, Effect: welcome},
		{Name: "welcome-bonus@2", Readers: upTo3, ResultVersion: 2, Effect: welcome},
		{Name: "members@1", Readers: upTo2, ResultVersion: 1, Effect: ledger.Projection("members_v1", "user_id", projectMembersV1)},
		{Name: "members@2", Readers: upTo3, ResultVersion: 2, Effect: ledger.Projection("members_v2", "user_id", projectMembersV2)},
	}
	if o.NoticeURL != "" {
		all = append(all, registered{Name: noticeContract, Readers: upTo2, ResultVersion: 1, Effect: ledger.External(o.noticeReceiver())})
	}
	var contracts []ledger.Consumer
	for _, c := range all {
		c.Owner, c.Sources, c.Type, c.Unguarded = "the bonus team", o.Sources, events.UserRegisteredType, o.Variant.Unguarded()
		contracts = append(contracts, c)
	}
	return contracts
}

// onUserRegisteredNaively shows that an event alone is no safer than a command.
func onUserRegisteredNaively(ctx context.Context, tx *sql.Tx, batch []Event) ([]Event, error) {
	return batch, Grant(ctx, tx, batch, func(Event) int64 { return WelcomeBonus })
}
