// Package partition sorts rows into Hive-style buckets by a date.
package partition

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/rivet-export/rivet/host/config"
	"github.com/rivet-export/rivet/sdk/column"
)

// NullBucket holds the rows with no date.
const NullBucket = "__HIVE_DEFAULT_PARTITION__"

var layouts = map[config.Granularity]string{config.Day: time.DateOnly, config.Month: "2006-01", config.Year: "2006"}

// Directory is what {partition} becomes. The column's name is escaped as Hive does.
func Directory(columnName, bucket string) string {
	var name strings.Builder
	for _, c := range []byte(columnName) {
		if c < ' ' || c == 0x7F || strings.IndexByte(`"#%'*/:=?\{[]^`, c) >= 0 {
			fmt.Fprintf(&name, "%%%02X", c)
		} else {
			name.WriteByte(c)
		}
	}
	return name.String() + "=" + bucket
}

const noDay = math.MinInt64

func dayOf(v *column.Vector, row int) int64 {
	if v.IsNull(row) {
		return noDay
	}
	return v.Day(row)
}

func bucketName(day int64, granularity config.Granularity) string {
	if day == noDay {
		return NullBucket
	}
	return time.Unix(day*86400, 0).UTC().Format(layouts[granularity])
}
