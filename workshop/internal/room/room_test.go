package room

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "example.com/bonuslab/shared/pgtest"
)

var here, there = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

func predict(subject string, lanes ...string) *Vote {
	v := &Vote{Kind: Prediction, Subject: subject}
	for _, lane := range lanes {
		v.Parts = append(v.Parts, Part{Name: lane, Choices: []Choice{{Name: "right"}, {Name: "wrong"}}})
	}
	return v
}

func tally(r *Room) (counts []int) {
	for _, part := range r.Status().Vote.Parts {
		for _, choice := range part.Choices {
			counts = append(counts, choice.Votes)
		}
	}
	return counts
}

func TestAPhoneCountsOnceAndOnlyWhileItsVoteIsOpen(t *testing.T) {
	r := New()
	ann := Must(r.join(here, r.Code(), ""))(t)
	bob := Must(r.join(here, r.Code(), ""))(t)
	r.Show(predict("redelivery", "command"), nil)
	Must(r.cast(ann, answer{1, "command", "right"}))(t)
	annAgain := Must(r.join(there, r.Code(), ann))(t) // from another network
	Must(r.cast(annAgain, answer{1, "command", "wrong"}))(t)
	Equal(t, "the counts while it is open", tally(r), []int{0, 0})

	r.Show(predict("a slip of the teacher's", "command"), nil)
	Must(r.cast(bob, answer{1, "command", "wrong"}))(t) // it was on its way
	both := predict("redelivery", "command", "event")
	r.Show(both, nil)
	Must(r.cast(bob, answer{1, "event", "right"}))(t)
	Equal(t, "phones, and those that are done", []int{r.Status().Phones, r.Status().Voted}, []int{2, 1})
	r.SetOpen(false)
	r.Show(nil, nil)
	r.Show(both, nil)
	Equal(t, "the counts", tally(r), []int{0, 2, 1, 0})
	Equal(t, "the phones in those counts", r.Status().Voted, 2)

	both.Locked = true
	both.Result = &Result{}
	r.Show(both, nil)
	r.SetOpen(true)
	_, err := r.cast(ann, answer{1, "event", "right"})
	Refused(t, err, "closed")

	r.Show(predict("redelivery", "command"), nil)
	for cause, late := range map[string]answer{
		"closed":            {1, "command", "right"},
		`no choice "maybe"`: {3, "command", "maybe"},
		`for "event"`:       {3, "event", "right"},
	} {
		_, err := r.cast(ann, late)
		Refused(t, err, cause)
	}
	_, err = r.cast("made up", answer{3, "command", "right"})
	Refused(t, err, "join with the code")
	r.SetOpen(false)
	Equal(t, "the counts of the next vote", tally(r), []int{0, 0})
}

func TestAWaitingPhoneHearsOfAChangeAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New()
		ann := Must(r.join(here, r.Code(), ""))(t)
		began := time.Now()
		first := Must(r.await(context.Background(), ann, 0))(t)
		time.AfterFunc(time.Second, func() { r.Show(predict("redelivery", "command"), nil) })
		second := Must(r.await(context.Background(), ann, first.Version))(t)
		Equal(t, "the wait for a vote, by a fake clock", time.Since(began), time.Second)
		r.Show(predict("redelivery", "command"), nil)
		Equal(t, "the screen when nothing happens", Must(r.await(context.Background(), ann, second.Version))(t), second)
	})
}

func TestWrongCodesAreSlowedForThatAddressAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New()
		ann := Must(r.join(here, r.Code(), ""))(t)
		guess := func() error {
			_, err := r.report(here, Report{Code: "AAAAAA"})
			return err
		}
		for range freeWrongCodes {
			Refused(t, guess(), "not this room's join code")
		}
		_, err := r.join(here, r.Code(), "")
		Refused(t, err, "try again in 5 seconds")
		Must(r.join(here, "", ann))(t)
		Must(r.join(there, " "+strings.ToLower(r.Code()[:3]+" – "+r.Code()[3:])+"\r\n", ""))(t)

		time.Sleep(wrongCodeEvery)
		Must(r.join(here, r.Code(), ""))(t)
		Refused(t, guess(), "not this room's join code")
		Refused(t, guess(), "too many wrong codes")
	})
}

func TestAnIPv6NetworkCountsAsOneAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoor()
		from := netip.MustParseAddr("2001:db8::1")
		for range freeWrongCodes {
			Refused(t, d.checkCode(from, "AAAAAA"), "not this room's join code")
			from = from.Next()
		}
		Refused(t, d.checkCode(from, "AAAAAA"), "too many wrong codes")
	})
}

func TestOneAddressCannotFillTheRoomAndAFullRoomSaysSo(t *testing.T) {
	r := New()
	from := here
	for range mostPlaces / placesPerAddress {
		for range placesPerAddress - 1 {
			Must(r.join(from, r.Code(), ""))(t)
		}
		for range 2 { // a nickname takes its place once
			Must(r.report(from, Report{r.Code(), "ada", Outcome{Exercise: 1}}))(t)
		}
		_, err := r.join(from, r.Code(), "")
		if from == here {
			Refused(t, err, "500 phones and nicknames have come from your address")
		}
		from = from.Next()
	}
	_, err := r.join(from, r.Code(), "")
	Refused(t, err, "the room is full")
}

func TestRequestsAndAddressesAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoor()
		for range 5 * requestsPerSecond {
			Check(t, d.allowRequest(here))
		}
		Refused(t, d.allowRequest(here), "1000 requests a second")
		from := there
		for range mostAddresses + 100 {
			Check(t, d.allowRequest(from))
			from = from.Next()
		}
		Equal(t, "addresses kept, with the one that stands for the rest", len(d.visitors), mostAddresses+1)
	})
}

func TestNicknamesAreTidiedAndNamesakesStayApart(t *testing.T) {
	r := New()
	report := func(from netip.Addr, nickname string, exercise int) (string, error) {
		return r.report(from, Report{r.Code(), nickname, Outcome{Exercise: exercise, Mistake: "the code hangs"}})
	}
	Must(report(here, "Zoë  K", 1))(t)
	Must(report(here, " zoe\u0308 k\r\n", 1))(t)
	Must(report(there, "Zoë K", 1))(t)
	Must(report(there, "", 6))(t)
	var rows []string
	for _, p := range r.Progress() {
		rows = append(rows, fmt.Sprint(p.Nickname, ": exercise ", p.Exercise, ", runs ", p.Runs))
	}
	Equal(t, "progress", rows, []string{
		"Zoë K: exercise 1, runs 2",
		"Zoë K (2): exercise 1, runs 1",
		"guest: exercise 6, runs 1",
	})

	for cause, nickname := range map[string]string{
		"the limit is 24":   strings.Repeat("é", 25),
		"control character": "\x1b[2J",
	} {
		_, err := report(here, nickname, 1)
		Refused(t, err, cause)
	}
	_, err := report(here, "ada", 7)
	Refused(t, err, "no exercise 7")
}

func TestALinkIsReadAsPeopleCopyIt(t *testing.T) {
	for _, typed := range []string{"192.0.2.1:8081/BCDFGH", " HTTP://192.0.2.1:8081/bcdfgh/\r\n"} {
		Equal(t, typed, Must(ParseLink(typed))(t), Link{"192.0.2.1:8081", "BCDFGH"})
	}
	for _, typed := range []string{"BCDFGH", "192.0.2.1:8081", "192.0.2.1/BCDFGH", "https://192.0.2.1:8081/BCDFGH"} {
		_, err := ParseLink(typed)
		Refused(t, err, "its address and then its join code")
	}
}
