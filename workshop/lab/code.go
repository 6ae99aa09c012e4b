package lab

import (
	"context"
	"io/fs"

	"example.com/bonuslab/bonus"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/internal/listing"
	"example.com/bonuslab/workshop/internal/plugs"
	"example.com/bonuslab/workshop/scenario"
	"example.com/bonuslab/workshop/stack"
)

// code is what a lane runs.
type code struct {
	Receipts bool              `json:"receipts"` // the ledger skips a message whose id it has seen
	Listings []listing.Listing `json:"listings"`
}

type function struct {
	files      fs.FS
	file, name string
}

var (
	onEvent   = function{bonus.Handlers, "bonus/on_user_registered.go", "GrantWelcomeBonus"}
	onCommand = function{bonus.Handlers, "bonus/on_grant_command.go", "GrantAsTold"}

	onLateCommand = function{bonus.Handlers, "bonus/on_cutover_command.go", "grantUnlessHad"}

	byVariant = map[variant.Variant]function{
		variant.Command:      onCommand,
		variant.CommandDedup: onCommand,
		variant.Event:        onEvent,
		variant.EventNaive:   {bonus.UnsafeSource, "bonus/unsafe_variants.go", "grantNaively"},
	}
	byPlug = map[string]string{
		plugs.TableOnCommand:  "grantOncePerUser",
		plugs.AckFirst:        "ackFirst",
		plugs.SaveThenPublish: "saveThenPublish",
		plugs.SaveWithOutbox:  "saveWithOutbox",
	}
	ofStories = map[string]function{
		"sendNotice":   {bonus.Handlers, "bonus/notice.go", "sendNotice"},
		"putSpendBack": {bonus.Handlers, "bonus/put_back.go", "putSpendBack"},
	}
)

func codeOf(lane *scenario.Play) (code, error) {
	now := lane.VariantOf(stack.Bonus)
	functions := []function{byVariant[now]}
	if now != lane.Variant { // after a cutover, a command can still come
		functions = append(functions, onLateCommand)
	}
	if name, has := byPlug[lane.Plug]; has {
		functions = []function{{plugs.Source, "workshop/internal/plugs/stories.go", name}, functions[0]}
	}
	if shown, has := ofStories[lane.Cast.Shows]; has {
		functions = []function{shown}
	}
	listings, err := list(functions...)
	return code{Receipts: !lane.ReceiptsOff && !now.Unguarded(), Listings: listings}, err
}

// taught are the two handlers whose difference is the lesson.
func taught(context.Context) ([]listing.Listing, error) { return list(onCommand, onEvent) }

func list(functions ...function) (listings []listing.Listing, _ error) {
	for _, f := range functions {
		shown, err := listing.Func(f.files, f.file, f.name)
		if err != nil {
			return nil, err
		}
		listings = append(listings, shown)
	}
	return listings, nil
}
