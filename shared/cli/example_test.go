package cli_test

import (
	"log"
	"strconv"

	"example.com/bonuslab/shared/cli"
)

// A command prints a table for people, or with --json the same report for a script.
func ExamplePrint() {
	type account struct {
		Name    string `json:"name"`
		Balance int    `json:"balance"`
	}
	accounts := []account{{Name: "Ada", Balance: 50}}
	err := cli.Print(cli.Output{}, accounts, func() {
		cli.Table("name|balance", accounts, func(a account) []string { return []string{a.Name, strconv.Itoa(a.Balance)} })
	})
	if err != nil {
		log.Panic(err)
	}
	// Output:
	//  name │ balance
	// ──────┼─────────
	//  Ada  │ 50
}
