package eventstore_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"example.com/bonuslab/shared/eventstore"
	. "example.com/bonuslab/shared/pgtest"
)

// spy is a test whose failure can be looked at.
type spy struct{ failure string }

func (*spy) Helper() {}

func (s *spy) Fatalf(format string, args ...any) {
	s.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestGivenPassesWhatIsRight(t *testing.T) {
	after := jars.Given(t, put(5), put(5)).When(take(4)).Then(JarEvent{Type: Taken, Coins: 4})
	Equal(t, "the state", after.State(), Jar{Name: "test", Coins: 6, Version: 3})
	after.When(take(7)).ThenRefused(errTooFew)
	after.When(adding()).Then()
}

func TestGivenSaysWhatIsWrong(t *testing.T) {
	for says, test := range map[string]func(eventstore.Test){
		" got {type: taken, coins: 4}\nwant {type: put, coins: 4}": func(t eventstore.Test) {
			jars.Given(t, put(5)).When(take(4)).Then(put(4))
		},
		"want no event":          func(t eventstore.Test) { jars.Given(t, put(5)).When(take(4)).Then() },
		"refused: too few coins": func(t eventstore.Test) { jars.Given(t).When(take(4)).Then() },
		"did not refuse":         func(t eventstore.Test) { jars.Given(t, put(5)).When(take(4)).ThenRefused(errTooFew) },
		"for another reason":     func(t eventstore.Test) { jars.Given(t).When(take(4)).ThenRefused(errors.ErrUnsupported) },
		`"melted"`:               func(t eventstore.Test) { jars.Given(t, JarEvent{Type: "melted"}) },
		"would get no snapshot":  func(t eventstore.Test) { privateJars.Given(t, put(1)) },
	} {
		var seen spy
		var run sync.WaitGroup
		run.Go(func() { test(&seen) })
		run.Wait()
		Contains(t, seen.failure, says)
	}
}
