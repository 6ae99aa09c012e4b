package check

import (
	"regexp"
	"strconv"
)

// A wrong balance is often only the result of one of these, so they are looked for first.
var causes = []struct {
	sign *regexp.Regexp
	kind string
}{
	{regexp.MustCompile(`Your code ends the whole process|\bpanics\b`), "the code panics or exits"},
	{regexp.MustCompile(`Consumer \w (hangs|is in a loop)|were not handled within`), "the code hangs"},
	{regexp.MustCompile(`The statement at \S+ fails`), "an SQL statement fails"},
	{regexp.MustCompile(`Your code ends the transaction`), "the code commits or rolls back"},
	{regexp.MustCompile(`Your code returns an error`), "the code returns an error"},
	{regexp.MustCompile(regexp.QuoteMeta(parked)), "a healthy message is parked"},
}

var wrongBalance = regexp.MustCompile(`expected balance (-?\d+), actual (-?\d+)`)

// kindOfMistake sorts a problem for the teacher. The problem itself may quote the
// answer's code or errors; its kind never does.
func kindOfMistake(found finding) string {
	if found.unsearchable {
		return "the code cannot be searched"
	}
	for _, cause := range causes {
		if cause.sign.MatchString(found.problem) {
			return cause.kind
		}
	}

	balances := wrongBalance.FindStringSubmatch(found.problem)
	if balances == nil {
		return "another mistake"
	}
	expected, _ := strconv.Atoi(balances[1]) // they are digits
	actual, _ := strconv.Atoi(balances[2])
	if actual > expected {
		return "a balance is too high"
	}
	return "a balance is too low"
}
