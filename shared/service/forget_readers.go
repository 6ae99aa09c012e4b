package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/retention"
)

// awaitReaders says which groups have read a user's user.forgotten. It gives the running ones a moment to do so.
func (s *Service) awaitReaders(ctx context.Context, user string) ([]retention.Group, error) {
	began := time.Now()
	var position int64
	for {
		if position == 0 {
			announced, err := s.findAnnounced(ctx, []string{user})
			if err != nil {
				return nil, err
			}
			position = announced[user]
		}
		groups, err := s.readers(ctx, position)
		if err != nil {
			return nil, err
		}
		isAwaited := func(g retention.Group) bool { return g.Subscribed && !g.Read }
		if position > 0 && !slices.ContainsFunc(groups, isAwaited) || time.Since(began) > limits.ForgetWait {
			return groups, nil
		}
		wait.Pause(ctx, limits.Poll/100+time.Since(began)/10, nil)
	}
}

// findAnnounced returns, for each of these users who has a user.forgotten on the bus, the position of the first.
func (s *Service) findAnnounced(ctx context.Context, users []string) (map[string]int64, error) {
	first := map[string]int64{}
	err := s.Bus.Find(ctx, events.UserForgottenType, users, func(position int64, payload []byte) {
		e, err := events.Parse(payload)
		if err != nil || e.Source != events.RegistrationSource || e.Type != events.UserForgottenType {
			return
		}
		if data, err := events.UserForgottenV1(e.Data); err == nil {
			first[data.UserID] = min(position, cmp.Or(first[data.UserID], position))
		}
	})
	return first, err
}

// readers has each group that reads user.forgotten, and each that reads personal data and so should.
// position is that of the event, or 0 if the bus lacks it.
func (s *Service) readers(ctx context.Context, position int64) ([]retention.Group, error) {
	groups := map[string]retention.Group{}
	for _, topic := range s.definition.PersonalTopics {
		acked, err := s.Bus.Acked(ctx, topic)
		if err != nil {
			return nil, err
		}
		for name := range acked {
			groups[name] = retention.Group{Name: name}
		}
	}
	acked, err := s.Bus.Acked(ctx, events.UserForgottenType)
	if err != nil {
		return nil, err
	}
	for name, until := range acked {
		groups[name] = retention.Group{Name: name, Subscribed: true, Read: position > 0 && until >= position}
	}

	sorted := []retention.Group{} // never nil: that there is no group is an answer too
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		sorted = append(sorted, groups[name])
	}
	return sorted, nil
}
