package service

import (
	"context"
	"net/http"
	"strings"

	"example.com/bonuslab/shared/ledger"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/outbox"
	"example.com/bonuslab/shared/problem"
	"example.com/bonuslab/shared/text"
)

// topicStatus is how a topic on the bus stands to the ledger.
type topicStatus struct {
	topic        string
	waiting      ledger.Waiting
	gap          bool
	missing      int64
	strayWarning string
}

// status adds what the bus knows to the ledger's overview.
func (s *Service) status(ctx context.Context) (ledger.Overview, error) {
	if _, err := s.meetServer(ctx); err != nil {
		return ledger.Overview{}, err
	}
	topics, err := s.Ledger.Topics(ctx)
	if err != nil {
		return ledger.Overview{}, err
	}
	var statuses []topicStatus
	for _, topic := range topics {
		status, err := s.askBus(ctx, topic)
		if err != nil {
			return ledger.Overview{}, s.explainNoBus(ctx, err)
		}
		statuses = append(statuses, status)
	}
	o, err := s.overview(ctx, statuses)
	o.BusSetting = s.busSettingToChange(ctx)
	return o, err
}

// explainNoBus says that it is the bus that fails, if the database answers, and adds what that knows.
func (s *Service) explainNoBus(ctx context.Context, cause error) error {
	r, err := s.reportRecovery(ctx)
	if err != nil {
		return cause
	}
	sentences := append([]string{"cannot ask the bus: " + text.Short(cause.Error(), 300)}, r.Losses...)
	return problem.New(http.StatusServiceUnavailable, strings.Join(sentences, "; "))
}

func (s *Service) busSettingToChange(ctx context.Context) string {
	if err := s.checkBusSettings(ctx); err != nil {
		return err.Error()
	}
	return ""
}

func (s *Service) askBus(ctx context.Context, topic string) (topicStatus, error) {
	if err := s.lookForHoles(ctx, s.DB, topic, 0); err != nil {
		return topicStatus{}, err
	}
	warning, err := s.strayWarning(ctx, topic)
	if err != nil {
		return topicStatus{}, err
	}
	theirs, err := s.Bus.Progress(ctx, s.Name, topic)
	if err != nil {
		return topicStatus{}, err
	}
	ours, err := readPosition(ctx, s.DB, topic)
	if err != nil {
		return topicStatus{}, err
	}
	missing, err := s.missing(ctx, topic)
	if err != nil {
		return topicStatus{}, err
	}
	isBehind := ours.isBehind(theirs.Acked)
	if isBehind {
		s.recovery.askToCompare()
	}
	return topicStatus{
		topic:        topic,
		waiting:      ledger.Waiting{Messages: theirs.Backlog, Age: theirs.Age.Seconds()},
		gap:          ours.Gap || isBehind,
		missing:      missing,
		strayWarning: warning,
	}, nil
}

// askBusIfUp makes do with what the database has noted, where the bus does not answer soon.
func (s *Service) askBusIfUp(ctx context.Context, topics []string) (statuses []topicStatus, busUp bool) {
	asking, cancel := context.WithTimeout(ctx, 2*limits.Poll)
	defer cancel()
	busUp = true
	for _, topic := range topics {
		status, err := s.askBus(asking, topic)
		if err != nil {
			busUp = false
			ours, _ := readPosition(ctx, s.DB, topic) // if these fail, so does the overview
			missing, _ := s.missing(ctx, topic)
			status = topicStatus{topic: topic, gap: ours.Gap, missing: missing}
		}
		statuses = append(statuses, status)
	}
	return statuses, busUp
}

func (s *Service) overview(ctx context.Context, statuses []topicStatus) (ledger.Overview, error) {
	waiting := map[string]ledger.Waiting{}
	for _, t := range statuses {
		waiting[t.topic] = t.waiting
	}
	o, err := s.Ledger.Overview(ctx, waiting)
	if err != nil {
		return ledger.Overview{}, err
	}
	for _, t := range statuses {
		o.Gap = o.Gap || t.gap
		o.Missing += t.missing
		for _, warning := range []string{t.strayWarning, s.holdWarning(t.topic)} {
			if warning != "" {
				o.Warnings = append(o.Warnings, warning)
			}
		}
	}
	r, err := s.reportRecovery(ctx)
	o.CatchingUp = r.CatchingUp
	o.Closed = r.Closed
	o.Losses = r.Losses
	if o.Gap && len(o.Losses) == 0 {
		o.Losses = []string{"gap: the bus has acks for messages that this database lacks; the service is looking into it"}
	}
	return o, err
}

// outboxStatus is the answer of GET /admin/outbox.
type outboxStatus struct {
	outbox.Status
	recoveryReport
	BusSetting string `json:"bus_setting,omitzero"`
}

func (s *Service) outboxStatus(ctx context.Context) (status outboxStatus, err error) {
	if _, err := s.meetServer(ctx); err != nil {
		return status, err
	}
	status.recoveryReport, err = s.reportRecovery(ctx)
	if err != nil {
		return status, err
	}
	status.BusSetting = s.busSettingToChange(ctx)
	status.Status, err = s.Outbox.Status(ctx)
	return status, err
}
