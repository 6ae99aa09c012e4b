package events

import "embed"

// Schemas has a JSON Schema for the data of each version of each message, such as schemas/bonus.spent.v1.json.
//
//go:embed schemas
var Schemas embed.FS
