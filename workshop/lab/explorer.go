package lab

import (
	"context"
	"sync"

	"example.com/bonuslab/shared/explore"
	"example.com/bonuslab/shared/variant"
	"example.com/bonuslab/workshop/internal/judge"
	"example.com/bonuslab/workshop/lanes"
)

// variantSearches are the searches of "demo explore". Each runs once, when it is first called.
func variantSearches(ctx context.Context, postgresURL string) map[variant.Variant]func() (judge.Report, error) {
	searches := map[variant.Variant]func() (judge.Report, error){}
	for _, v := range variant.All() {
		searches[v] = sync.OnceValues(func() (judge.Report, error) {
			result, err := explore.Search(ctx, postgresURL, lanes.Subject(v))
			if err != nil {
				return judge.Report{}, err
			}
			return lanes.Judge(ctx, postgresURL, v, result)
		})
	}
	return searches
}
