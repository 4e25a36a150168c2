// Package progress shows how far exports have come: as bars on a terminal, and
// elsewhere as an occasional plain line.
package progress

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/cupwriter"
	"github.com/vbauerster/mpb/v8"
)

// lineInterval is the time between the plain lines of a running export.
const lineInterval = 10 * time.Second

// Display shares one output between bars and log lines. It is safe for concurrent use.
type Display struct {
	out      io.Writer
	terminal bool

	mu   sync.Mutex
	bars map[*Bar]bool
	// screen exists only while there are bars: mpb holds lines back until its next frame.
	screen *mpb.Progress
	// unfinished is the start of a line, which the next frame would erase.
	unfinished []byte
}

// New returns a display that writes to w.
func New(w *os.File) *Display {
	console := cupwriter.New(w, false)
	terminal := console.IsTerminal() && os.Getenv("TERM") != "dumb"
	if terminal {
		// A terminal that nobody has sized has no room for a bar.
		width, height, err := console.GetTermSize()
		terminal = err == nil && width > 0 && height > 0
	}
	return newDisplay(w, terminal)
}

func newDisplay(out io.Writer, terminal bool) *Display {
	return &Display{out: out, terminal: terminal, bars: map[*Bar]bool{}}
}

// Start shows an export until the bar is done. An estimate of 0 means unknown.
func (d *Display) Start(name string, estimatedRows int64) *Bar {
	bar := &Bar{display: d, name: name, estimate: estimatedRows, started: time.Now()}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bars[bar] = true
	if d.terminal {
		if d.screen == nil {
			d.screen = mpb.New(mpb.WithOutput(d.out))
		}
		// This fails only once the terminal has gone.
		if drawn, err := bar.draw(d.screen); err == nil {
			bar.stop = func() { drawn.Abort(true) }
			return bar
		}
	}
	var timer *time.Timer
	timer = time.AfterFunc(lineInterval, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.bars[bar] {
			fmt.Fprintf(d.out, "%s: %s\n", name, bar.status())
			timer.Reset(lineInterval)
		}
	})
	bar.stop = func() { timer.Stop() }
	return bar
}

// Write prints above the bars. It may be used after Close.
func (d *Display) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.screen == nil {
		return d.out.Write(p)
	}
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		lines := append(d.unfinished, p[:end]...)
		d.unfinished = lines[:0]
		if _, err := d.screen.Write(lines); err != nil {
			return 0, err
		}
	}
	d.unfinished = append(d.unfinished, p[end:]...)
	return len(p), nil
}

// Close removes the bars that are left. All that was written has then been printed.
func (d *Display) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for bar := range d.bars {
		d.remove(bar)
	}
}

func (d *Display) remove(bar *Bar) {
	if !d.bars[bar] {
		return
	}
	delete(d.bars, bar)
	bar.stop()
	if len(d.bars) > 0 || d.screen == nil {
		return
	}
	// mpb draws its last frames at once when no bar is left, so this does not wait for a tick.
	d.screen.Wait()
	_, _ = d.out.Write(d.unfinished)
	d.screen, d.unfinished = nil, nil
}
