package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

// subject is the plugin under one check.
type subject struct {
	Fixture
	path     string
	launched []*client.Plugin
}

func (s *subject) launch(ctx context.Context) (*client.Plugin, error) {
	plugin, err := client.Launch(ctx, s.Name, s.path, s.Dir)
	if err == nil {
		s.launched = append(s.launched, plugin)
	}
	return plugin, err
}

func (s *subject) close() {
	for _, plugin := range s.launched {
		plugin.Close()
	}
}

// open gives the client no secrets to mask, so that a check sees what the plugin said.
func open(ctx context.Context, plugin *client.Plugin, c Source) (model.Opened, error) {
	return plugin.Open(ctx, &pluginv1.Connection{
		Url: c.URL, Host: c.Host, Port: c.Port, User: c.User, Password: c.Password,
		Database: c.Database, TlsMode: c.TLSMode, TlsCaFile: c.CAFile,
	}, c.Settings, nil)
}

func (s *subject) mask(text string) string {
	for _, secret := range s.Secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

// session is a process of the plugin, and the relation that it was opened for.
type session struct {
	*client.Plugin
	q model.Query
}

func (s *subject) connect(ctx context.Context, r Relation) (*session, error) {
	if s.closed != "" {
		return nil, s.closed
	}
	plugin, err := s.launch(ctx)
	if err != nil {
		return nil, err
	}
	source := s.Source
	if r.Settings != nil {
		source.Settings = r.Settings
	}
	if _, err := open(ctx, plugin, source); err != nil {
		return nil, fmt.Errorf("open: %w", err)
	}
	return &session{plugin, model.Query{Table: r.Table, SQL: r.SQL, Params: r.Params}}, nil
}

func (s *subject) describe(ctx context.Context, r Relation) (*session, error) {
	p, err := s.connect(ctx, r)
	if err != nil {
		return nil, err
	}
	if p.q.Schema, err = p.Describe(ctx, p.q); err != nil {
		return nil, fmt.Errorf("describe: %w", err)
	}
	return p, nil
}

// large opens the large relation and reads all of it.
func (s *subject) large(ctx context.Context) (*session, []row, error) {
	if s.Large == nil {
		return nil, nil, cmp.Or(s.unread, missing("large relation"))
	}
	p, err := s.describe(ctx, s.Large.Relation)
	if err != nil {
		return nil, nil, err
	}
	all, err := p.rows(ctx, p.q)
	if err == nil && int64(len(all)) != s.Large.Rows {
		err = fmt.Errorf("read %d rows of the large relation, which has %d", len(all), s.Large.Rows)
	}
	return p, all, err
}

// cell is a value as column.Vector.Format spells it.
type cell struct {
	text string
	null bool
}

func (c cell) String() string {
	if c.null {
		return "NULL"
	}
	return strconv.Quote(c.text[:min(len(c.text), 200)])
}

type row []cell

func compareRows(a, b row) int {
	return slices.CompareFunc(a, b, func(a, b cell) int {
		if a.null != b.null {
			return cmp.Compare(a.String(), b.String())
		}
		return strings.Compare(a.text, b.text)
	})
}

func appendRows(rows []row, batch column.Batch) []row {
	var text []byte
	for i := range batch.Rows() {
		r := make(row, len(batch))
		for c, v := range batch {
			if r[c].null = v.IsNull(i); !r[c].null {
				text = v.Format(text[:0], i)
				r[c].text = string(text)
			}
		}
		rows = append(rows, r)
	}
	return rows
}

var errNotUTF8 = errors.New("not UTF-8")

// checkUTF8 is here because the host trusts a plugin on this point, for speed.
func checkUTF8(batch column.Batch, fields []column.Field) error {
	for c, v := range batch {
		if v.Elems != nil {
			v = v.Elems
		}
		for i := 0; i < v.Len && v.Type.Kind.IsString(); i++ {
			if text := v.Bytes(i); !v.IsNull(i) && !utf8.Valid(text) {
				return fmt.Errorf("column %q has the value %.80q, which is %w", fields[c].Name, text, errNotUTF8)
			}
		}
	}
	return nil
}

// options asks for small fetches, so that a read takes several.
func options(fields []column.Field) client.ReadOptions {
	return client.ReadOptions{Fields: fields, Fetch: &pluginv1.Fetch{MaxRows: 1000, MaxBytes: 4 << 20}}
}

func (p *session) rows(ctx context.Context, q model.Query) ([]row, error) {
	return p.read(ctx, q, q.Schema.Columns, nil)
}

// read calls meanwhile, if it is not nil, while it holds the first batch.
func (p *session) read(ctx context.Context, q model.Query, fields []column.Field, meanwhile func() error) (rows []row, err error) {
	_, err = p.Read(ctx, q, options(fields), func(batch column.Batch) error {
		if err := checkUTF8(batch, fields); err != nil {
			return err
		}
		first := rows == nil
		if rows = appendRows(rows, batch); first && meanwhile != nil {
			return meanwhile()
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read: %w", err)
	}
	return rows, nil
}

// sameRows compares two multisets, which it sorts.
func sameRows(got, want []row) error {
	slices.SortFunc(got, compareRows)
	slices.SortFunc(want, compareRows)
	for i := range max(len(got), len(want)) {
		switch {
		case i == len(got) || i < len(want) && compareRows(got[i], want[i]) > 0:
			return fmt.Errorf("got %d rows for %d, and the row %v is missing", len(got), len(want), want[i])
		case i == len(want) || compareRows(got[i], want[i]) < 0:
			return fmt.Errorf("got %d rows for %d, and the row %v is repeated or does not belong", len(got), len(want), got[i])
		}
	}
	return nil
}

// cover checks that parts together hold each of want once.
func (p *session) cover(ctx context.Context, parts []model.Query, want []row) error {
	var got []row
	for _, part := range parts {
		rows, err := p.rows(ctx, part)
		if err != nil {
			return err
		}
		got = append(got, rows...)
	}
	return sameRows(got, want)
}
