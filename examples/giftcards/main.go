// The giftcards service, and its operator commands.
package main

import (
	"example.com/bonuslab/examples/giftcards/giftcards"
	"example.com/bonuslab/shared/service"
)

func main() { service.Main(giftcards.Service) }
