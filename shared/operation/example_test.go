package operation_test

import (
	"fmt"
	"log"

	"github.com/ThreeDotsLabs/watermill/message"

	"example.com/bonuslab/shared/operation"
)

// An operator has a message sent again, and its reader can tell who asked, and why.
func Example() {
	request := operation.Request{By: "ada", Reason: "the shop has lost its orders"}
	resend, err := request.Begin("resend", "all orders")
	if err != nil {
		log.Panic(err)
	}
	carried, err := resend.Metadata()
	if err != nil {
		log.Panic(err)
	}
	msg := message.NewMessage("message-1", nil)
	msg.Metadata.Set(operation.MetadataKey, carried)

	cause := operation.From(msg.Metadata)
	fmt.Printf("%s by %s: %s\n", cause.Kind, cause.By, cause.Reason)
	// Output: resend by ada: the shop has lost its orders
}
