package bonus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"example.com/bonuslab/shared/events"
	"example.com/bonuslab/shared/ledger"
)

const noticeContract = "welcome-notice@1"

// Each call has a connection of its own and follows no redirect, so that one
// call is one request, and a stale connection is never an unknown outcome.
var noticeClient = &http.Client{
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (o Options) noticeReceiver() ledger.Receiver[events.UserRegistered] {
	return ledger.Receiver[events.UserRegistered]{
		Call:       o.sendNotice,
		Timeout:    o.NoticeTimeout,
		Idempotent: o.NoticeIdempotent,
		Skip:       func(e events.UserRegistered) bool { return e.Announced }, // that user is not new
	}
}

// sendNotice tells another system of a new user. The key is the user's id.
func (o Options) sendNotice(ctx context.Context, m Event, key string) error {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	body := strings.NewReader(`{"user_id":"` + m.Data.UserID + `"}`)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.NoticeURL, body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if o.NoticeIdempotent {
		request.Header.Set("Idempotency-Key", "welcome-notice-"+key)
	}

	response, err := noticeClient.Do(request)
	if err != nil {
		return outcomeOfFailure(err, connected.Load())
	}
	defer response.Body.Close()
	if pause, asked := retryAfter(response); asked && o.mayRepeatAfter(response.StatusCode) {
		return ledger.Later(pause, fmt.Sprint("status ", response.StatusCode))
	}
	return outcomeOfStatus(response.StatusCode)
}

// mayRepeatAfter says whether a call that got this status is to be made again.
func (o Options) mayRepeatAfter(status int) bool {
	outcome := outcomeOfStatus(status)
	unknown := outcome != nil && !errors.Is(outcome, ledger.ErrRefused)
	return errors.Is(outcome, ledger.ErrNotSent) || unknown && o.NoticeIdempotent
}

// retryAfter reads the header of that name, which has seconds or a date.
func retryAfter(response *http.Response) (pause time.Duration, asked bool) {
	value := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second, true
	}
	date, err := http.ParseTime(value)
	return time.Until(date), err == nil
}

// outcomeOfFailure knows that nothing was sent only if there was no connection.
func outcomeOfFailure(err error, connected bool) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the URL may hold a secret
	}
	if !connected {
		return fmt.Errorf("%w: %w", ledger.ErrNotSent, err)
	}
	return err
}

func outcomeOfStatus(status int) error {
	switch {
	case status/100 == 2:
		return nil
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return fmt.Errorf("%w: status %d", ledger.ErrNotSent, status)
	case status/100 == 4 && status != http.StatusConflict: // 409 can mean that the same key is being worked on
		return fmt.Errorf("%w: status %d", ledger.ErrRefused, status)
	default:
		return fmt.Errorf("the receiver answered %d", status)
	}
}
