package main

import (
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/plugins/mssql/internal/tdstest"
	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

var pluginPath string

func TestMain(m *testing.M) { conformancetest.Main(m, ".", &pluginPath) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func urlOf(address string) *url.URL {
	return &url.URL{Scheme: "sqlserver", User: url.UserPassword(tdstest.User, tdstest.Password), Host: address, Path: "/" + tdstest.Database}
}

// closedPort is a loopback port that was ours a moment ago.
func closedPort() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// definition is a table that both the scripted server and a real one can hold.
type definition struct {
	name string
	// columns are each a name, a type and perhaps NOT NULL. The first is the primary key.
	columns []string
	rows    [][]any
}

func (d definition) table() tdstest.Table {
	t := tdstest.Table{Name: d.name}
	for _, declared := range d.columns {
		words := strings.Fields(declared)
		t.Columns = append(t.Columns, tdstest.Column{Name: words[0], Type: tdstest.Type(words[1]), NotNull: len(words) > 2 || t.Columns == nil})
	}
	t.Keys = [][]string{{t.Columns[0].Name}}
	for _, texts := range d.rows {
		row := make([]any, len(texts))
		for i, value := range texts {
			row[i] = value
			if text, ok := value.(string); ok {
				row[i] = t.Columns[i].Type.Parse(text)
			}
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

// subject is the plugin's binary, connected to a scripted server.
type subject struct {
	*client.Plugin
	*tdstest.Server
	t      *testing.T
	opened sdk.Opened
}

func launch(t *testing.T) *client.Plugin {
	plugin := must(client.Launch(t.Context(), "mssql", pluginPath, ""))
	t.Cleanup(plugin.Close)
	return plugin
}

func start(t *testing.T, script tdstest.Script, tables ...definition) *subject {
	for _, d := range tables {
		script.Tables = append(script.Tables, d.table())
	}
	s := &subject{Server: tdstest.Start(t, script), Plugin: launch(t), t: t}
	s.opened = must(s.Open(t.Context(), &pluginv1.Connection{Url: urlOf(s.Address).String()}, nil, nil))
	return s
}

func (s *subject) described(q sdk.Query) sdk.Query {
	q.Schema = must(s.Describe(s.t.Context(), q))
	return q
}

// read gives each row as its values joined by commas. By default it asks for the described columns.
func (s *subject) read(q sdk.Query, o client.ReadOptions) (rows []string, err error) {
	if o.Fields == nil {
		o.Fields = q.Schema.Columns
	}
	_, err = s.Read(s.t.Context(), q, o, func(batch column.Batch) error {
		for i := range batch.Rows() {
			var values []string
			for _, v := range batch {
				if v.IsNull(i) {
					values = append(values, "NULL")
				} else {
					values = append(values, string(v.Format(nil, i)))
				}
			}
			rows = append(rows, strings.Join(values, ","))
		}
		return nil
	})
	return rows, err
}

func (s *subject) failWith(fault func(tdstest.Request) *tdstest.Fault) {
	s.Edit(func(script *tdstest.Script) { script.Fault = fault })
}

// readsRows tells a read from the statements around it.
func readsRows(r tdstest.Request) bool { return strings.HasPrefix(r.SQL, "SELECT rivet_rows.") }

func wantError(t *testing.T, err error, class fail.Class, phrase string) {
	t.Helper()
	if fail.ClassOf(err) != class || !strings.Contains(err.Error(), phrase) {
		t.Errorf("want an error of class %d with %q, and got class %d: %v", class, phrase, fail.ClassOf(err), err)
	}
}
