package text_test

import (
	"fmt"

	"example.com/bonuslab/shared/text"
)

// A name that would clear the operator's terminal is refused, and is harmless in a report.
func Example() {
	name := "Ada\x1b[2J"
	fmt.Println(text.Check("the name", name, 100))
	fmt.Println(text.Quote(name))
	// Output:
	// the name contains a control character
	// "Ada\x1b[2J"
}
