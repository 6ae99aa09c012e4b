package chaos

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/web"
	"example.com/bonuslab/workshop/stack"
)

// history is what clients were told about one user.
type history struct {
	id atomic.Pointer[string] // once registered

	mu      sync.Mutex
	told    []string
	retries int
	spends  map[string]int64 // accepted amounts, by key; 0 if refused
}

func email(user int) string { return fmt.Sprintf("user%d@example.com", user) }

const spendAmount = 20

// spendLags say how many users after its own each of an account's four spends comes. Two come together,
// and a restore can fall between the others.
var spendLags = []int{64, 196, 200, 396}

// client registers users. With every fourth, it also spends for an earlier one.
func (r *run) client(ctx context.Context, waiting <-chan int) error {
	for user := range waiting {
		if err := r.register(ctx, user); err != nil {
			return err
		}
		if user%4 != 0 {
			continue
		}
		if account := user - spendLags[user%16/4]; account >= 0 {
			if err := r.spend(ctx, account, fmt.Sprint("spend-", user)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) register(ctx context.Context, user int) error {
	return r.users[user].insist(ctx, "register", func(ctx context.Context, try int) error {
		client := r.Client(registrations[(user+try)%len(registrations)])
		client.Key = fmt.Sprint("register-", user)
		answer, err := web.Post[registration.User](ctx, client, "/users", registration.Form{Email: email(user)})
		if err != nil {
			return err
		}
		r.users[user].id.Store(&answer.ID)
		return nil
	})
}

// spend takes 20. Four spends come to each account, so some must be refused.
func (r *run) spend(ctx context.Context, user int, key string) error {
	h := &r.users[user]
	id := h.id.Load()
	if id == nil {
		return nil
	}

	var spent int64
	err := h.insist(ctx, key, func(ctx context.Context, try int) error {
		replica := bonuses[(user+try)%len(bonuses)]
		if _, err := r.Spend(ctx, replica, *id, key, spendAmount); !tookEffect(err) {
			return err
		}
		spent = spendAmount
		return nil
	})

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.spends == nil {
		h.spends = map[string]int64{}
	}
	h.spends[key] = spent
	return err
}

// insist repeats a request, on the next replica each time, until it gets a definite answer.
func (h *history) insist(ctx context.Context, what string, request func(ctx context.Context, try int) error) error {
	try := 0
	return stack.Until(ctx, "a client got an answer to "+what, func() (bool, error) {
		attempt, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		err := request(attempt, try)
		try++

		h.mu.Lock()
		defer h.mu.Unlock()
		switch {
		case err == nil:
			h.told = append(h.told, what+": accepted")
		case isRefusal(err):
			h.told = append(h.told, what+": refused: "+err.Error())
		default:
			h.retries++
			if try <= 3 {
				h.told = append(h.told, what+": unknown: "+err.Error())
			}
			return false, err
		}
		return true, nil
	})
}

// tookEffect also knows the answer to a repeat whose first answer went with a restore.
func tookEffect(err error) bool { return err == nil || web.HasStatus(err, http.StatusGone) }

func isRefusal(err error) bool {
	return web.HasStatus(err, http.StatusConflict) || web.HasStatus(err, http.StatusNotFound)
}
