package client

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"sync"
)

// output takes what a plugin prints. It logs each line at debug level, and keeps only
// the one that best explains a crash.
type output struct {
	name     string
	mu       sync.Mutex
	secrets  []string
	line     []byte
	last     string
	panicked bool
}

const longestLine = 4096

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for piece := range bytes.Lines(text) {
		o.line = append(o.line, piece[:min(len(piece), longestLine-len(o.line))]...)
		if piece[len(piece)-1] != '\n' {
			continue
		}
		line := o.maskLocked(strings.TrimSpace(string(o.line)))
		o.line = o.line[:0]
		slog.Debug(line, "plugin", o.name)
		if line != "" && !o.panicked {
			o.last = line
			o.panicked = strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
		}
	}
	return len(text), nil
}

func (o *output) lastWords() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == "" {
		return ""
	}
	return " (it printed: " + strings.ToValidUTF8(o.last[:min(len(o.last), 300)], "") + ")"
}

func (o *output) hide(secrets []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.secrets = nil
	for _, secret := range secrets {
		// Output is masked a line at a time.
		o.secrets = append(o.secrets, strings.FieldsFunc(secret, func(r rune) bool { return r == '\n' || r == '\r' })...)
	}
	// The longest goes first, because one secret may hold another.
	slices.SortFunc(o.secrets, func(a, b string) int { return len(b) - len(a) })
}

func (o *output) mask(text string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.maskLocked(text)
}

func (o *output) maskLocked(text string) string {
	for _, secret := range o.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}
