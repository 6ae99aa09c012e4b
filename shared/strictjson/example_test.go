package strictjson_test

import (
	"fmt"

	"example.com/bonuslab/shared/strictjson"
)

func Example() {
	type order struct {
		Amount int `json:"amount"`
	}
	fmt.Println(strictjson.Object[order]([]byte(`{"amount": 5, "note": "unknown names are ignored"}`)))
	_, err := strictjson.Object[order]([]byte(`{"amount": 5, "amount": 500}`))
	fmt.Println(err)
	// Output:
	// {5} <nil>
	// invalid JSON at byte 14: duplicate object member name
}
