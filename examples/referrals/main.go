// The referrals service, and its operator commands.
package main

import (
	"example.com/bonuslab/examples/referrals/referrals"
	"example.com/bonuslab/shared/service"
)

func main() { service.Main(referrals.Service) }
