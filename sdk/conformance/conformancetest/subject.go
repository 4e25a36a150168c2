package conformancetest

import (
	"context"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

// Null is how a NULL looks in a row.
const Null = "<null>"

// Subject is a plugin that runs for the length of a test. A method that returns no error ends the test on one.
type Subject struct {
	*client.Plugin
	// Opened is the answer to the last Connect.
	Opened model.Opened
	t      testing.TB
}

// Launch starts the plugin at path, in the directory dir.
func Launch(t testing.TB, name, path, dir string) *Subject {
	t.Helper()
	plugin, err := client.Launch(t.Context(), name, path, dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(plugin.Close)
	return &Subject{Plugin: plugin, t: t}
}

// TryConnect opens the source. Its settings are JSON, or empty.
func (s *Subject) TryConnect(c *pluginv1.Connection, settings string) (err error) {
	s.Opened, err = s.Open(s.t.Context(), c, []byte(settings), nil)
	return err
}

// Connect opens the source at a URL, and returns s.
func (s *Subject) Connect(url, settings string) *Subject {
	s.t.Helper()
	if err := s.TryConnect(&pluginv1.Connection{Url: url}, settings); err != nil {
		s.t.Fatal(err)
	}
	return s
}

// Described is q with its schema.
func (s *Subject) Described(q model.Query) model.Query {
	s.t.Helper()
	var err error
	if q.Schema, err = s.Describe(s.t.Context(), q); err != nil {
		s.t.Fatal(err)
	}
	return q
}

// Table describes a table.
func (s *Subject) Table(name string) model.Query {
	s.t.Helper()
	return s.Described(model.Query{Table: name})
}

// Query describes a query.
func (s *Subject) Query(sql string) model.Query {
	s.t.Helper()
	return s.Described(model.Query{SQL: sql})
}

// TryRows gives each row as its formatted values, joined by bars. By default it reads the described columns.
func (s *Subject) TryRows(q model.Query, o client.ReadOptions) (rows []string, end *pluginv1.ReadEnd, err error) {
	if o.Fields == nil {
		o.Fields = q.Schema.Columns
	}
	end, err = s.Read(s.t.Context(), q, o, func(batch column.Batch) error {
		values := make([]string, len(batch))
		for r := range batch.Rows() {
			for i, v := range batch {
				if values[i] = Null; !v.IsNull(r) {
					values[i] = string(v.Format(nil, r))
				}
			}
			rows = append(rows, strings.Join(values, "|"))
		}
		return nil
	})
	return rows, end, err
}

// Rows is TryRows for a read that must succeed.
func (s *Subject) Rows(q model.Query, fields ...column.Field) []string {
	s.t.Helper()
	rows, _, err := s.TryRows(q, client.ReadOptions{Fields: fields})
	if err != nil {
		s.t.Fatal(err)
	}
	return rows
}

// StartRead reads in the background, and gives the outcome.
func (s *Subject) StartRead(ctx context.Context, q model.Query) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := s.Read(ctx, q, client.ReadOptions{Fields: q.Schema.Columns}, func(column.Batch) error { return nil })
		done <- err
	}()
	return done
}
