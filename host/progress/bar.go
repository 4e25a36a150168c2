package progress

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const (
	narrowestBar, widestBar = 8, 30
	// statusWidth is kept free for the figures, so that the bar does not change size with them.
	statusWidth = 52
)

// Bar is the progress of one export. It is safe for concurrent use.
type Bar struct {
	display  *Display
	name     string
	estimate int64
	started  time.Time
	rows     atomic.Int64
	// These belong to the display's lock.
	nextLine       *time.Timer
	share, spinner mpb.BarFiller
}

// Add counts rows, or takes them back if rows is negative.
func (b *Bar) Add(rows int64) { b.rows.Add(rows) }

// Done removes the bar.
func (b *Bar) Done() { b.display.remove(func(other *Bar) bool { return other == b }) }

func (b *Bar) status() string { return status(b.rows.Load(), b.estimate, time.Since(b.started)) }

// status gives a share and the time left only while the estimate can still be true.
func status(rows, estimate int64, elapsed time.Duration) string {
	rows = max(rows, 0)
	rate := float64(rows) / max(elapsed, time.Millisecond).Seconds()
	text := fmt.Sprintf("%s rows, %s rows/s", Count(rows), Count(int64(rate+0.5)))
	if rows == 0 || rows >= estimate {
		return text + ", " + seconds(elapsed) + " elapsed"
	}
	const longest = 999 * time.Hour
	left := time.Duration(min(float64(estimate-rows)/rate, longest.Seconds()) * float64(time.Second))
	return fmt.Sprintf("%s, %d%%, %s left", text, min(int(100*float64(rows)/float64(estimate)), 99), seconds(max(left, time.Second)))
}

// seconds is [Duration] without the fractions, which would flicker.
func seconds(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%ds", d/time.Second)
	}
	return Duration(d)
}

// line is the bar in at most width cells, with its name in nameWidth of them.
func (b *Bar) line(nameWidth, width int) string {
	var line strings.Builder
	line.WriteString(runewidth.FillRight(runewidth.Truncate(b.name, nameWidth, "…"), nameWidth) + " ")
	status := " " + b.status()
	frame := decor.Statistics{Current: max(b.rows.Load(), 0), Total: b.estimate}
	switch room := width - nameWidth - 1 - max(len(status), statusWidth); {
	case frame.Current >= frame.Total:
		frame.AvailableWidth = 1
		_ = b.spinner.Fill(&line, frame)
	case room >= narrowestBar:
		frame.AvailableWidth = min(room, widestBar)
		_ = b.share.Fill(&line, frame)
	}
	return runewidth.Truncate(line.String()+status, width, "…")
}
