package ledger

import (
	"cmp"
	"fmt"
	"time"

	"example.com/bonuslab/shared/limits"
	"example.com/bonuslab/shared/text"
)

// Later is a handler's answer to a message that comes too early. Its writes are undone, and it gets
// the message again after d, or after 100 ms if that is longer. This is no failure, and uses up no attempt.
// Newer messages about the same subject go ahead, since this one may be waiting for one of them.
//
// From a Receiver's Call, it means that the call was not sent, and that the receiver asks for a pause.
func Later(d time.Duration, why string) error { return laterError{pause: d, why: why} }

type laterError struct {
	pause time.Duration
	why   string
}

func (e laterError) Error() string { return fmt.Sprintf("asked to wait %s: %s", e.pause, e.why) }

// Permanent marks a handler's error as one that no retry can mend. The message is parked at once.
// Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// defaultRetries are the pauses of a contract that names none.
func defaultRetries() (pauses []time.Duration) {
	var total time.Duration
	for pause := limits.FirstRetry; total < limits.RetryTime; pause = min(2*pause, limits.LongestRetry) {
		pauses = append(pauses, pause)
		total += pause
	}
	return pauses
}

// record is what has come of one consumer's tries of one delivery. The queue stores it.
type record struct {
	tries      int
	failures   int // the tries that have used up an attempt
	cause      Cause
	firstError string // of the first failure
	lastError  string

	pause  time.Duration // before the next try
	parked string        // the reason, once there is to be no next try
}

// add notes another try, and decides what follows it. retries are the pauses between attempts.
func (r *record) add(f *failure, retries []time.Duration) {
	r.tries++
	r.cause = f.cause
	r.lastError = text.Short(f.Error(), 300)
	switch f.cause {
	case AskedForLater:
		r.pause = max(f.pause, limits.FirstRetry)
	case Locked, Interrupted:
		r.pause = min(limits.FirstRetry<<min(r.tries-1, 10), limits.LongestLockRetry)
	case refused:
		r.parked = "the handler refuses it for good: " + r.lastError
	default:
		r.addFailure(retries)
	}
}

func (r *record) addFailure(retries []time.Duration) {
	r.failures++
	r.firstError = cmp.Or(r.firstError, r.lastError)
	if r.failures <= len(retries) {
		r.pause = retries[r.failures-1]
		return
	}
	r.parked = "the handler keeps failing: " + r.firstError
	if r.lastError != r.firstError {
		r.parked += "; and in its last attempt: " + r.lastError
	}
}

// recordFor returns the record of a consumer's tries, which may be new.
func (d *delivery) recordFor(c *consumer) *record {
	if d.records == nil {
		d.records = map[*consumer]*record{}
	}
	if d.records[c] == nil {
		d.records[c] = &record{}
	}
	return d.records[c]
}

// failIfOutOfAttempts parks a delivery whose earlier tries have left it no other.
func (o *outcome) failIfOutOfAttempts() {
	if r := o.records[o.consumer]; r != nil && r.parked != "" && o.decision == "" {
		o.set(HandlerFailed, r.parked)
	}
}

// noteRetries keeps in the evidence that an effect came late. The errors stay out: they may quote personal data.
func (o *outcome) noteRetries() {
	if r := o.records[o.consumer]; r != nil && r.failures > 0 {
		usual := cmp.Or(o.reason, usualReasons[o.decision])
		o.reason = usual + ", after " + text.Count(r.failures, "failed attempt")
	}
}
