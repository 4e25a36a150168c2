// Package progress shows how far exports have come: as bars on a terminal, and
// elsewhere as an occasional plain line.
package progress

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/cupwriter"
	"github.com/vbauerster/mpb/v8"
)

const (
	frameInterval = 150 * time.Millisecond
	// lineInterval is the time between the plain lines of a running export.
	lineInterval = 10 * time.Second
)

// Display shares one output between bars and log lines. It is safe for concurrent use.
//
// It draws mpb's bars on mpb's console itself: an mpb.Progress holds log lines
// back until its next frame, and can deadlock when many bars come and go quickly.
type Display struct {
	out io.Writer
	// console is nil unless out is a terminal.
	console mpb.ConsoleWriter

	mu        sync.Mutex
	bars      []*Bar
	nextFrame *time.Timer
	// unfinished is the start of a line, which the next frame would erase.
	unfinished []byte
}

// New returns a display that writes to w.
func New(w *os.File) *Display {
	d := &Display{out: w}
	if console := cupwriter.New(w, false); console.IsTerminal() && os.Getenv("TERM") != "dumb" {
		// A terminal that nobody has sized has no room for a bar.
		if width, _, _ := console.GetTermSize(); width > 0 {
			d.console = console
		}
	}
	return d
}

// Start shows an export until the bar is done. An estimate of 0 means unknown.
func (d *Display) Start(name string, estimatedRows int64) *Bar {
	bar := &Bar{
		display: d, name: name, estimate: estimatedRows, started: time.Now(),
		share: mpb.BarStyle().Build(), spinner: mpb.SpinnerStyle().Build(),
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bars = append(d.bars, bar)
	if d.console == nil {
		d.repeat(&bar.nextLine, lineInterval, func() { fmt.Fprintf(d.out, "%s: %s\n", name, bar.status()) })
	} else if d.nextFrame == nil {
		d.repeat(&d.nextFrame, frameInterval, func() { _ = d.draw(nil) })
	}
	return bar
}

// repeat calls show under the lock at each interval, until timer is given to [stop].
func (d *Display) repeat(timer **time.Timer, interval time.Duration, show func()) {
	var own *time.Timer
	own = time.AfterFunc(interval, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if *timer == own {
			show()
			own.Reset(interval)
		}
	})
	*timer = own
}

func stop(timer **time.Timer) {
	if *timer != nil {
		(*timer).Stop()
		*timer = nil
	}
}

// Write prints above the bars. It may be used after Close.
func (d *Display) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.nextFrame == nil {
		return d.out.Write(p)
	}
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		lines := append(d.unfinished, p[:end]...)
		d.unfinished = lines[:0]
		if err := d.draw(lines); err != nil {
			return 0, err
		}
	}
	d.unfinished = append(d.unfinished, p[end:]...)
	return len(p), nil
}

// Close removes the bars that are left. All that was written has then been printed.
func (d *Display) Close() { d.remove(func(*Bar) bool { return true }) }

func (d *Display) remove(chosen func(*Bar) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bars = slices.DeleteFunc(d.bars, func(bar *Bar) bool {
		if !chosen(bar) {
			return false
		}
		stop(&bar.nextLine)
		return true
	})
	if len(d.bars) == 0 && d.nextFrame != nil {
		stop(&d.nextFrame)
		_ = d.draw(d.unfinished)
		d.unfinished = nil
	}
}

// draw replaces the last frame with text, which stays, and the bars below it.
func (d *Display) draw(text []byte) error {
	// A line that wraps or scrolls away could not be erased, so the last column and line stay empty.
	width, height, _ := d.console.GetTermSize()
	width, height = max(width-1, 1), max(height-1, 1)
	shown := d.bars
	if len(shown) > height {
		shown = shown[:height-1]
	}
	nameWidth := 0
	for _, bar := range shown {
		nameWidth = max(nameWidth, min(runewidth.StringWidth(bar.name), width/3))
	}
	_, _ = d.console.Write(text)
	for _, bar := range shown {
		fmt.Fprintln(d.console, bar.line(nameWidth, width))
	}
	if hidden := len(d.bars) - len(shown); hidden > 0 {
		fmt.Fprintf(d.console, "and %d more\n", hidden)
	}
	return d.console.Flush(min(len(d.bars), height))
}
