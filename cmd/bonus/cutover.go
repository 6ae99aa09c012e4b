package main

import (
	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/service"
)

// While this file is there, the program has the flag --from and the command cutover.
func init() {
	run = func() { service.MainWith(bonus.CutoverOptions.Service) }
}
