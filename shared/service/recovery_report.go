package service

import (
	"context"
	"fmt"
	"slices"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/postgres"
	"example.com/bonuslab/shared/text"
)

// recoveryReport is a part of the status. ledger.Overview has the same fields.
type recoveryReport struct {
	CatchingUp bool     `json:"catching_up,omitzero"`
	Closed     bool     `json:"closed,omitzero"`
	Losses     []string `json:"losses,omitempty"`
}

// reportRecovery says, from the database alone, what it has lost and what to do.
func (s *Service) reportRecovery(ctx context.Context) (recoveryReport, error) {
	st, l, err := s.readStandingAndLosses(ctx, s.DB)
	if err != nil {
		return recoveryReport{}, err
	}
	lost, err := postgres.One[int64](ctx, s.DB, `SELECT count(*) FROM outbox_lost WHERE for_good`)
	if err != nil {
		return recoveryReport{}, err
	}
	waiting, err := s.explainWaiting(ctx, st, l)
	if err != nil {
		return recoveryReport{}, err
	}

	r := recoveryReport{Closed: st.isClosed() && !s.definition.StaysOpen, CatchingUp: st.isBehind()}
	if waiting != "" {
		r.Losses = append(r.Losses, waiting)
	}
	r.Losses = append(r.Losses, s.explainPruned(l)...)
	if lost > 0 {
		r.Losses = append(r.Losses, s.explainLost(lost))
	}
	return r, nil
}

func (s *Service) explainLost(messages int64) string {
	lister := "status"
	if s.Ledger != nil {
		lister = "outbox"
	}
	return fmt.Sprintf("lost: a restore has taken what the service had announced in %s, and that cannot be put back. "+
		"Other services still know of it. Save the list from %s %s --json. Then, to end this report, run: %s",
		text.Count(messages, "message"), s.Name, lister, s.acceptCommand())
}

func (s *Service) acceptCommand() string { return s.Name + " recover --accept-loss --reason TEXT" }

// explainWaiting is empty unless something could still be mended from the bus.
func (s *Service) explainWaiting(ctx context.Context, st standing, l losses) (string, error) {
	const behind = "gap: the database is behind the bus, as after a restore"
	switch {
	case st.CatchingUp && st.Failing:
		return behind + ". Catching up keeps failing, and the log says why. " +
			"Mend that or, to go on without what fails, run: " + s.acceptCommand(), nil
	case st.CatchingUp:
		return behind + ". The service is catching up by itself, for as long as the bus answers", nil
	case st.Doubt == replaced:
		return "unchecked: the database was restored or has failed over, and has yet to be compared with the bus. " +
			"If the bus is down, mend it, or else run: " + s.acceptCommand(), nil
	case !l.ownWaiting && !slices.ContainsFunc(l.gaps, gap.isWaiting):
		return "", nil
	}

	why, err := s.whyOnlyReport(ctx, s.DB, st, l)
	if err != nil {
		return "", err
	}
	if why == "" {
		return behind + ". The service catches up once a replica reads that topic", nil
	}
	mend := "Check --database-url and --bus-url. To go on as it is, run: " + s.acceptCommand()
	if len(l.gaps) > 0 {
		mend += ". To read the bus again, run: " + s.Name + " rewind --reason TEXT"
	}
	return behind + ". The service does not catch up, because " + why + ". " + mend, nil
}

func howToSendAgain(topic string) string {
	if topic == events.UserRegisteredType {
		return "registration resend --all --reason TEXT, and registration announce --all --reason TEXT"
	}
	return "resend --all --reason TEXT, at their sender"
}

func (s *Service) explainPruned(l losses) (sentences []string) {
	for _, g := range l.gaps {
		if g.Pruned > 0 {
			sentences = append(sentences, fmt.Sprintf("gap: the bus has pruned %s of %s that the database lacks. "+
				"Restore a newer backup, or have them sent again: %s. The service cannot tell when it has them all, "+
				"so then run: %s", text.Count(g.Pruned, "message"), g.Topic, howToSendAgain(g.Topic), s.acceptCommand()))
		}
	}
	if l.ownPruned > 0 {
		sentences = append(sentences, fmt.Sprintf("lost: the bus no longer has %s that the service sent after its backup. "+
			"Restore a newer backup, or else run: %s", text.Count(l.ownPruned, "message"), s.acceptCommand()))
	}
	return sentences
}
