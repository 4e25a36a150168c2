package progress

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const (
	barWidth = 30
	// narrowestBar is the least room in which a bar says anything.
	narrowestBar = 8
)

// Bar is the progress of one export. It is safe for concurrent use.
type Bar struct {
	display  *Display
	name     string
	estimate int64
	started  time.Time
	rows     atomic.Int64
	// stop ends the showing of the bar. The display's lock is held.
	stop func()
}

// Add counts rows, or takes them back if rows is negative.
func (b *Bar) Add(rows int64) { b.rows.Add(rows) }

// Done removes the bar.
func (b *Bar) Done() {
	b.display.mu.Lock()
	defer b.display.mu.Unlock()
	b.display.remove(b)
}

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

// draw adds the bar to screen. Each frame reads the counter, so that Add need not call mpb.
func (b *Bar) draw(screen *mpb.Progress) (*mpb.Bar, error) {
	share, spinner := mpb.BarStyle().Build(), mpb.SpinnerStyle().PositionLeft().Build()
	fill := func(w io.Writer, frame decor.Statistics) error {
		frame.Current, frame.Total = max(b.rows.Load(), 0), b.estimate
		switch {
		case frame.AvailableWidth < narrowestBar:
			return nil
		case frame.Current >= frame.Total:
			frame.RequestedWidth = 1
			return spinner.Fill(w, frame)
		}
		return share.Fill(w, frame)
	}
	return screen.Add(0, mpb.BarFillerFunc(fill),
		mpb.BarWidth(barWidth),
		mpb.PrependDecorators(decor.Name(b.name, decor.WCSyncWidthR)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return b.status() })))
}
