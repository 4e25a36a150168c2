package progress

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vbauerster/cupwriter"
)

func TestUnits(t *testing.T) {
	for _, c := range [][2]string{
		{Count(0), "0"}, {Count(999), "999"}, {Count(1234567), "1,234,567"}, {Count(-123456), "-123,456"},
		{Bytes(1023), "1023 B"}, {Bytes(1536), "1.5 KiB"}, {Bytes(1<<20 - 1), "1.0 MiB"}, {Bytes(math.MaxInt64), "8.0 EiB"},
		{Duration(85 * time.Millisecond), "85ms"}, {Duration(time.Second - 1), "1.0s"}, {Duration(time.Minute - 1), "1m00s"},
		{Duration(187 * time.Second), "3m07s"}, {Duration(125 * time.Minute), "2h05m"},
		{status(2000, 8000, 2*time.Second), "2,000 rows, 1,000 rows/s, 25%, 6s left"},
		{status(9000, 8000, 2*time.Second), "9,000 rows, 4,500 rows/s, 2s elapsed"},
		{status(10, 0, time.Second), "10 rows, 10 rows/s, 1s elapsed"},
		{status(-5, 10, 0), "0 rows, 0 rows/s, 0s elapsed"},
		{status(1, math.MaxInt64, time.Hour), "1 rows, 0 rows/s, 0%, 999h00m left"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestPipedOutputHasPlainLinesForRunningExports(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	synctest.Test(t, func(*testing.T) {
		d := New(file)
		quick, slow := d.Start("quick", 0), d.Start("slow", 4000)
		slow.Add(1000)
		time.Sleep(9 * time.Second)
		quick.Done()
		quick.Done()
		fmt.Fprintln(d, "a log line")
		time.Sleep(2 * time.Second)
		slow.Add(-500)
		time.Sleep(10 * time.Second)
		d.Close()
		time.Sleep(time.Minute)
	})
	got, _ := os.ReadFile(file.Name())
	want := "a log line\nslow: 1,000 rows, 100 rows/s, 25%, 30s left\nslow: 500 rows, 25 rows/s, 12%, 2m20s left\n"
	if string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// terminal keeps what a screen would show.
type terminal struct {
	mu      sync.Mutex
	written bytes.Buffer
}

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.written.Write(p)
}

var eraseLines = regexp.MustCompile(`\x1b\[(\d+)A\x1b\[J`)

func (t *terminal) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := t.written.String()
	for m := eraseLines.FindStringSubmatchIndex(text); m != nil; m = eraseLines.FindStringSubmatchIndex(text) {
		count, _ := strconv.Atoi(text[m[2]:m[3]])
		lines := strings.SplitAfter(text[:m[0]], "\n")
		text = strings.Join(lines[:len(lines)-1-count], "") + text[m[1]:]
	}
	return text
}

// sized is a console of 80 columns and 4 lines.
type sized struct{ *cupwriter.Writer }

func (sized) GetTermSize() (width, height int, err error) { return 80, 4, nil }

func onTerminal() (*Display, *terminal) {
	screen := new(terminal)
	return &Display{out: screen, console: sized{cupwriter.New(screen, true)}}, screen
}

func TestTerminalShowsLogLinesAboveBars(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, screen := onTerminal()
		fmt.Fprintln(d, "before")
		orders, users := d.Start("orders", 1000), d.Start("users", 10)
		orders.Add(500)
		users.Add(70)
		fmt.Fprint(d, "in two ")
		time.Sleep(time.Second)
		fmt.Fprint(d, "pieces\n")
		time.Sleep(time.Second)

		want := regexp.MustCompile(`^before\nin two pieces\n` +
			`orders \[=+>-+\] 500 rows, \d+ rows/s, 50%, \ds left\n` +
			`users  \S 70 rows, \d+ rows/s, \ds elapsed\n$`)
		if got := screen.String(); !want.MatchString(got) {
			t.Errorf("while running:\n%s", got)
		}

		orders.Done()
		fmt.Fprint(d, "last\nunfinished")
		d.Close()
		fmt.Fprintln(d, " after")
		time.Sleep(time.Second)
		if got := screen.String(); got != "before\nin two pieces\nlast\nunfinished after\n" {
			t.Errorf("after Close:\n%s", got)
		}
	})
}

func TestBarsStayWithinTheTerminal(t *testing.T) {
	d, screen := onTerminal()
	defer d.Close()
	for range 9 {
		d.Start(strings.Repeat("n", 99), math.MaxInt64).Add(1e18)
	}
	fmt.Fprintln(d, "log")
	lines := strings.Split(screen.String(), "\n")
	if len(lines) != 5 || lines[3] != "and 7 more" || len([]rune(lines[1])) >= 80 {
		t.Errorf("got %q", lines)
	}
}

func TestShortExportsAtOnceLeaveOnlyTheirLogLines(t *testing.T) {
	d, screen := onTerminal()
	var exports sync.WaitGroup
	for range 5 {
		exports.Go(func() {
			for range 100 {
				bar := d.Start("x", 5)
				fmt.Fprintln(d, "log")
				bar.Done()
			}
		})
	}
	exports.Wait()
	if got := screen.String(); got != strings.Repeat("log\n", 500) {
		t.Errorf("got %q", got)
	}
}
