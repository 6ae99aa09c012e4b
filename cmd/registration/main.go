// Registration is the service that registers users, and its operator commands.
package main

import (
	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/service"
)

var run = func() { service.MainWith(registration.Options.Service) }

func main() { run() }
