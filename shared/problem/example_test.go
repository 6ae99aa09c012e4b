package problem_test

import (
	"errors"
	"fmt"
	"net/http"

	"example.com/bonuslab/shared/problem"
)

// A rule knows nothing of HTTP. A table gives its errors their statuses.
func Example() {
	errTooMuch := errors.New("that is too much")
	statuses := problem.Statuses{errTooMuch: http.StatusConflict}

	err := statuses.Answer(fmt.Errorf("%w: the card has 70", errTooMuch))
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		fmt.Println(p.Status, p.Detail)
	}
	// Output: 409 that is too much: the card has 70
}
