package ledger

// Terms are what a contract accepts, without its code.
type Terms struct {
	Name, Type string
	Sources    []string
	Versions   []int          // that it has a reader for, in order
	Leaves     map[int]string // as in the contract
	AlwaysRuns bool           // whatever Config.Enabled says
}

// TermsOf describes a contract.
func TermsOf(contract Consumer) Terms {
	c := contract.consumer()
	return Terms{
		Name:       c.name,
		Type:       c.eventType,
		Sources:    c.sources,
		Versions:   c.versions,
		Leaves:     c.leaves,
		AlwaysRuns: c.forgetting != nil,
	}
}
