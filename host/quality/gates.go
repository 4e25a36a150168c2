package quality

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rivet-export/rivet/host/config"
)

// Judge lists the gates that a whole run fails, other than uniqueness.
func Judge(gates config.Quality, t Tally) (issues []string) {
	if limit := gates.RowCountMin; limit != nil && t.Rows < *limit {
		issues = append(issues, fmt.Sprintf("%d rows are fewer than row_count_min %d", t.Rows, *limit))
	}
	if limit := gates.RowCountMax; limit != nil && t.Rows > *limit {
		issues = append(issues, fmt.Sprintf("%d rows are more than row_count_max %d", t.Rows, *limit))
	}
	for _, name := range slices.Sorted(maps.Keys(gates.NullRatioMax)) {
		if ratio, limit := float64(t.Nulls[name])/float64(max(t.Rows, 1)), gates.NullRatioMax[name]; ratio > limit {
			issues = append(issues, fmt.Sprintf("column %q is NULL in %d of %d rows (%.4g), above null_ratio_max %g", name, t.Nulls[name], t.Rows, ratio, limit))
		}
	}
	return issues
}
