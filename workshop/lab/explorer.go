package lab

import (
	"context"
	"sync"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/lanes"
)

// variantSearches are the searches of "demo explore". Each runs once, when it is first called.
func variantSearches(ctx context.Context, postgresURL string) map[variant.Variant]func() (explore.Result, error) {
	searches := map[variant.Variant]func() (explore.Result, error){}
	for _, v := range variant.All() {
		searches[v] = sync.OnceValues(func() (explore.Result, error) {
			return explore.Search(ctx, postgresURL, lanes.Subject(v))
		})
	}
	return searches
}
