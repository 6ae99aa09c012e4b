package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"example.com/bonuslab/internal/wait"
	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/retention"
)

// awaitReaders says which groups have read a user's user.forgotten, and whether the bus still lacks it.
// It gives the running groups a moment to read.
func (s *Service) awaitReaders(ctx context.Context, user string) (_ []retention.Group, unsent bool, _ error) {
	names, err := s.Bus.Groups(ctx)
	if err != nil {
		return nil, false, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, gapGroupSuffix) })
	began := time.Now()
	var position int64
	for {
		if position == 0 {
			announced, err := s.findAnnounced(ctx, []string{user})
			if err != nil {
				return nil, false, err
			}
			position = announced[user]
		}
		groups, err := s.readers(ctx, names, position)
		if err != nil {
			return nil, false, err
		}
		isAwaited := func(g retention.Group) bool { return g.Subscribed && !g.Read }
		if position > 0 && !slices.ContainsFunc(groups, isAwaited) || time.Since(began) > limits.ForgetWait {
			return groups, position == 0, nil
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

// readers says how some groups stand to the event at a position, which is 0 if the bus lacks it.
func (s *Service) readers(ctx context.Context, names []string, position int64) ([]retention.Group, error) {
	acked, err := s.Bus.Acked(ctx, events.UserForgottenType)
	if err != nil {
		return nil, err
	}
	groups := []retention.Group{} // never nil: that there is no group is an answer too
	for _, name := range names {
		until, subscribed := acked[name]
		groups = append(groups, retention.Group{Name: name, Subscribed: subscribed, Read: position > 0 && until >= position})
	}
	return groups, nil
}
