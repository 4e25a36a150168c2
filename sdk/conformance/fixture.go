package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/model"
)

// Fixture describes a source that has been set up for the suite, and that nobody writes
// to meanwhile. Every part is optional: the checks that need a missing one are skipped.
type Fixture struct {
	// Name is the name that the plugin must give itself.
	Name string `json:"name"`
	// Dir is the plugin's working directory.
	Dir    string `json:"dir,omitempty"`
	Source Source `json:"source"`
	// Secrets must appear in nothing that the plugin says, even unmasked.
	Secrets []string `json:"secrets,omitempty"`
	// Seed picks the random slices.
	Seed uint64 `json:"seed,omitempty"`

	Types *Types `json:"types,omitempty"`
	// Empty has columns and no rows.
	Empty *Relation `json:"empty,omitempty"`
	Large *Large    `json:"large,omitempty"`
	// Bulk has at least 128 MiB of values, and may be endless.
	Bulk *Relation `json:"bulk,omitempty"`
	// Failing fails for good, when it is described or read.
	Failing *Relation `json:"failing,omitempty"`
	Slow    *Slow     `json:"slow,omitempty"`
	// Rejected fails to open for good, as with a bad password.
	Rejected *Source `json:"rejected,omitempty"`
	// Unreachable fails to open in a way that is worth a retry.
	Unreachable *Source `json:"unreachable,omitempty"`

	// Infer says here why the source cannot be opened, and why no relation could be read.
	closed, unread Skipped
}

// ReadFixture reads a fixture from a JSON file. Its Dir starts from the file's directory.
func ReadFixture(path string) (f Fixture, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return f, fail.Permanent.Errorf("cannot read the fixture: %w", err).WithRemedy("check its path")
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	// Unmarshal checks the whole text, and only a Decoder refuses unknown keys.
	if err = json.Unmarshal(text, new(json.RawMessage)); err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&f)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		path = fmt.Sprintf("%s:%d", path, 1+bytes.Count(text[:syntax.Offset], []byte("\n")))
	}
	if err != nil {
		return f, fail.Permanent.Errorf("%s is not a fixture: %w", path, err).WithRemedy("see the keys in Rivet's docs/sdk.md")
	}
	if !filepath.IsAbs(f.Dir) {
		f.Dir = filepath.Join(filepath.Dir(path), f.Dir)
	}
	return f, nil
}

// Source is the source block of a config: a URL or the five fields after it, or neither.
type Source struct {
	URL      string `json:"url,omitempty"`
	Host     string `json:"host,omitempty"`
	Port     uint32 `json:"port,omitempty"`
	User     string `json:"user,omitempty"`
	Password string `json:"password,omitempty"`
	Database string `json:"database,omitempty"`
	TLSMode  string `json:"tls_mode,omitempty"`
	CAFile   string `json:"ca_file,omitempty"`
	// Settings is a JSON object of the plugin's own settings.
	Settings json.RawMessage `json:"settings,omitempty"`
}

// Relation is a table or a query, or neither for a source that its settings describe.
type Relation struct {
	Table  string            `json:"table,omitempty"`
	SQL    string            `json:"query,omitempty"`
	Params map[string]string `json:"params,omitempty"`
	// Settings, if given, replaces those of the fixture's source.
	Settings json.RawMessage `json:"settings,omitempty"`
}

// Types is a relation whose every value is known. Its rows may come in any order, and
// its first column tells them apart.
type Types struct {
	Relation
	Columns []Column `json:"columns"`
}

// Column is what one column of Types must hold.
type Column struct {
	Name string `json:"name"`
	// Type is spelled as column.Type.String does: int8, decimal(10,2), list<text>.
	Type string `json:"type"`
	// Values has, for each row, a string as column.Vector.Format spells it, or nil for NULL.
	Values []any `json:"values"`
	// Text, if given, is Values under a text override. Otherwise that text need only
	// mean the same value, and for binary, interval and list columns not be NULL.
	Text []any `json:"text,omitempty"`
}

// Large is a relation of several batches, about 4 MiB in all.
type Large struct {
	Relation
	Rows int64 `json:"rows"`
	// Keys are what a Seeker is sliced by. Include ties, NULLs, text, timestamps, and
	// composite and coalesced keys, as far as the source has them.
	Keys []model.Key `json:"keys,omitempty"`
}

// Slow is a relation that is described at once, and takes minutes to read.
type Slow struct {
	Relation
	// Running, if given, has a row while the server works on the slow read, and else none.
	Running *Relation `json:"running,omitempty"`
	// TimesOut says that the source honours Query.StatementTimeout.
	TimesOut bool `json:"times_out,omitempty"`
}
