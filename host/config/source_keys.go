package config

import (
	"slices"

	"github.com/rivet-export/rivet/host/config/strictyaml"
)

// IsSourceKey reports that name is a key of every source block, so no plugin's settings can go under it.
func IsSourceKey(name string) bool {
	return slices.Contains(strictyaml.KeysOf[sourceKeys](), name)
}
