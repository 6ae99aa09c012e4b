package main

import (
	"example.com/bonuslab/registration"
	"example.com/bonuslab/shared/service"
)

// While this file is there, the program has the flag --from.
func init() {
	run = func() { service.MainWith(registration.CutoverOptions.Service) }
}
