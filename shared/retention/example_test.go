package retention_test

import (
	"fmt"
	"log"
	"time"

	"example.com/bonuslab/shared/retention"
)

// An age is what follows prune --older-than.
func ExampleAge() {
	var age retention.Age
	if err := age.UnmarshalText([]byte("1d12h")); err != nil {
		log.Panic(err)
	}
	fmt.Println(time.Duration(age).Hours(), "hours")
	// Output: 36 hours
}
