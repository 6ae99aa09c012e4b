//go:build exercise

package exercises

import (
	"os"

	"example.com/bonuslab/workshop/exercises/internal/check"
)

// An answer can print before main, in an init function. This one runs earlier still, and keeps that out of the JSON.
func init() {
	if check.AsJSON {
		os.Stdout = os.Stderr
	}
}
