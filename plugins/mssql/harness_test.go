package main

import (
	"net/url"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/plugins/mssql/internal/tdstest"
	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
)

var pluginPath string

func TestMain(m *testing.M) { ct.Main(m, ".", &pluginPath) }

func urlOf(address string) *url.URL {
	return &url.URL{Scheme: "sqlserver", User: url.UserPassword(tdstest.User, tdstest.Password), Host: address, Path: "/" + tdstest.Database}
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
	*ct.Subject
	*tdstest.Server
}

func launch(t *testing.T) *ct.Subject { return ct.Launch(t, "mssql", pluginPath, "") }

func start(t *testing.T, script tdstest.Script, tables ...definition) *subject {
	for _, d := range tables {
		script.Tables = append(script.Tables, d.table())
	}
	s := &subject{Server: tdstest.Start(t, script), Subject: launch(t)}
	s.Connect(urlOf(s.Address).String(), "")
	return s
}

func (s *subject) read(q sdk.Query, o client.ReadOptions) ([]string, error) {
	rows, _, err := s.TryRows(q, o)
	return rows, err
}

func (s *subject) failWith(fault func(tdstest.Request) *tdstest.Fault) {
	s.Edit(func(script *tdstest.Script) { script.Fault = fault })
}

// readsRows tells a read from the statements around it.
func readsRows(r tdstest.Request) bool { return strings.HasPrefix(r.SQL, "SELECT rivet_rows.") }
