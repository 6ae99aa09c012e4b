// Bonus is the service that keeps the accounts, and its operator commands.
package main

import (
	"os"
	"runtime/debug"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/service"
)

var run = func() { service.MainWith(bonus.Options.Service) }

func main() {
	// Bonus keeps a few megabytes, and each batch leaves as much garbage. Go's default would collect twice for each.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	run()
}
