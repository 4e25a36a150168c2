package plan

import (
	"time"

	"github.com/rivet-export/rivet/host/keys"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/model"
)

// Window is the rows at or after 00:00 UTC of the day that lies days before now. The column
// holds dates, timestamps, or seconds since 1970.
func Window(c column.Field, now time.Time, days int) (model.Range, error) {
	start := now.UTC().Truncate(24*time.Hour).AddDate(0, 0, -days)
	value, ok := keys.Format(c.Type, keys.OfTime(start))
	if !ok {
		return model.Range{}, fail.Permanent.Errorf("the window starts on %s, which the %s column %q cannot hold", start.Format(time.DateOnly), c.Type, c.Name).
			WithRemedy("check days_window and time_column")
	}
	return model.Range{Key: model.Key{Columns: []string{c.Name}}, Lower: &model.Bound{Values: []string{value}, Inclusive: true}}, nil
}
