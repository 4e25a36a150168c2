package config

import (
	"path/filepath"
	"strings"
	"time"
)

// Placeholders are the values that a destination's path can name.
type Placeholders struct {
	Date time.Time
	// Export fills {export} and {table}.
	Export string
	// Partition is like day=2024-03-09.
	Partition string
	RunID     string
}

// Expand is the absolute directory of a local destination.
func (d Destination) Expand(p Placeholders) string {
	path := strings.NewReplacer(
		"{date}", p.Date.UTC().Format(time.DateOnly),
		"{export}", p.Export,
		"{table}", p.Export,
		"{partition}", p.Partition,
		"{run_id}", p.RunID,
	).Replace(d.Path)
	if filepath.IsAbs(d.Path) {
		return filepath.Clean(path)
	}
	return filepath.Join(d.Base, path)
}

// Uses reports whether the path has the named placeholder, like "run_id".
func (d Destination) Uses(name string) bool {
	return strings.Contains(d.Path, "{"+name+"}")
}
