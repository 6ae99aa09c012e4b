// Bonus is the service that keeps the accounts, and its operator commands.
package main

import (
	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/service"
)

var run = func() { service.MainWith(bonus.Options.Service) }

func main() { run() }
