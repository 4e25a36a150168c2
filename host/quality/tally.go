// Package quality counts what a run delivers, and judges it: the gates, and drift in schema and shape.
package quality

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rivet-export/rivet/sdk/column"
)

// Tally counts some delivered rows. Its maps are keyed by column.
type Tally struct {
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
	// SourceRows is the source's own count of them, if it was asked.
	SourceRows *int64           `json:"source_rows,omitempty"`
	Nulls      map[string]int64 `json:"nulls,omitempty"`
	Longest    map[string]int64 `json:"longest,omitempty"`
	Unfit      map[string]int64 `json:"unfit,omitempty"`
}

// Count adds the rows of b, whose columns are fields.
func (t *Tally) Count(fields []column.Field, b column.Batch) {
	t.Rows += int64(b.Rows())
	t.makeMaps()
	for i, f := range fields {
		if nulls := b[i].Nulls; nulls > 0 {
			t.Nulls[f.Name] += int64(nulls)
		}
		if f.Type.Kind.IsBytes() {
			t.Longest[f.Name] = max(t.Longest[f.Name], int64(b[i].Longest()))
		}
	}
}

func (t *Tally) makeMaps() {
	for _, m := range []*map[string]int64{&t.Nulls, &t.Longest, &t.Unfit} {
		if *m == nil {
			*m = map[string]int64{}
		}
	}
}

// Add adds other to t.
func (t *Tally) Add(other Tally) {
	t.Rows, t.Bytes = t.Rows+other.Rows, t.Bytes+other.Bytes
	if other.SourceRows != nil {
		sum := *other.SourceRows
		if t.SourceRows != nil {
			sum += *t.SourceRows
		}
		t.SourceRows = &sum
	}
	t.makeMaps()
	for name, n := range other.Nulls {
		t.Nulls[name] += n
	}
	for name, n := range other.Unfit {
		t.Unfit[name] += n
	}
	for name, n := range other.Longest {
		t.Longest[name] = max(t.Longest[name], n)
	}
}

// Counts lists counts by column, for people.
func Counts(byColumn map[string]int64) string {
	var terms []string
	for _, name := range slices.Sorted(maps.Keys(byColumn)) {
		terms = append(terms, fmt.Sprintf("%d in %q", byColumn[name], name))
	}
	return strings.Join(terms, ", ")
}
