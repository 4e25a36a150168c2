package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/plugins/mssql/internal/tdstest"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
)

// project is one export of the table items, run by the real host.
type project struct {
	*tdstest.Server
	t     *testing.T
	dir   string
	items definition
}

func newProject(t *testing.T, mode string) *project {
	host, err := os.ReadFile("../../bin/faults/rivet")
	if err != nil {
		t.Fatalf("run `make build-faults` first: %v", err)
	}
	p := &project{t: t, dir: t.TempDir(), items: numbered(500)}
	p.Server = tdstest.Start(t, tdstest.Script{Tables: []tdstest.Table{p.items.table()}, LastVersion: 500})
	// The host looks for plugins beside itself, and must find this build of ours.
	ct.Must(0, os.WriteFile(filepath.Join(p.dir, "rivet"), host, 0o700))
	ct.Must(0, os.Link(pluginPath, filepath.Join(p.dir, "rivet-plugin-mssql")))
	writeFile(filepath.Join(p.dir, "rivet.yaml"), `
source: {type: mssql, url_env: SOURCE_URL, tuning: {max_retries: 3, retry_backoff_ms: 1, throttle_ms: 0}}
exports:
  - {name: items, table: items, format: csv, destination: {type: local, path: out}, `+mode+`}
`)
	return p
}

func (p *project) run(fault string) (output []byte, err error) {
	cmd := exec.CommandContext(p.t.Context(), "./rivet", "run", "-c", "rivet.yaml", "--validate", "--reconcile")
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), "RIVET_FAULT="+fault, "SOURCE_URL="+urlOf(p.Address).String())
	return cmd.CombinedOutput()
}

// exportsEachRowOnce runs the host, and compares every file so far with the table.
func (p *project) exportsEachRowOnce() {
	p.t.Helper()
	if output, err := p.run(""); err != nil {
		p.t.Fatalf("%v: %s", err, output)
	}
	var got, want []string
	for _, path := range ct.Must(filepath.Glob(filepath.Join(p.dir, "out", "*.csv"))) {
		for _, record := range ct.Must(csv.NewReader(strings.NewReader(string(ct.Must(os.ReadFile(path))))).ReadAll())[1:] {
			got = append(got, fmt.Sprint(record))
		}
	}
	for _, row := range p.items.rows {
		want = append(want, fmt.Sprint(row))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		p.t.Fatalf("the files hold %d rows that are not the table's %d: %.3q", len(got), len(want), got[:min(len(got), 3)])
	}
}

func (p *project) commit(lowestActive, last int64, rows ...[]any) {
	p.items.rows = append(p.items.rows, rows...)
	p.Edit(func(script *tdstest.Script) {
		script.Tables[0], script.LowestActiveVersion, script.LastVersion = p.items.table(), lowestActive, last
	})
}

var modes = map[string]struct{ keys, crash string }{
	"full":        {"mode: full", "part-published"},
	"chunked":     {"mode: chunked, chunk_column: id, chunk_size: 100, chunk_checkpoint: true, parallel: 2", "part-published:3"},
	"keyset":      {"mode: chunked, chunk_by_key: id, chunk_size: 100, chunk_checkpoint: true", "part-published:3"},
	"incremental": {"mode: incremental, cursor_column: version", "part-published"},
}

func TestTheHostRetriesWithNoRowDoubled(t *testing.T) {
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, mode.keys)
			faults := make(chan *tdstest.Fault, 2)
			faults <- &tdstest.Fault{Bytes: 2000}
			faults <- &tdstest.Fault{Error: &tdstest.Error{Number: 1205, Message: "Chosen as the deadlock victim."}, Rows: 50}
			close(faults)
			p.Edit(func(script *tdstest.Script) {
				script.Fault = func(r tdstest.Request) *tdstest.Fault {
					if !readsRows(r) {
						return nil
					}
					return <-faults
				}
			})
			if p.exportsEachRowOnce(); len(faults) > 0 {
				t.Error("a fault was never met")
			}
		})
	}
}

func TestTheHostRecoversFromACrash(t *testing.T) {
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, mode.keys)
			output, err := p.run(mode.crash)
			if published := ct.Must(filepath.Glob(filepath.Join(p.dir, "out", "*.csv"))); err == nil || len(published) == 0 {
				t.Fatalf("want a crash after a part was published, and got %v: %s", err, output)
			}
			p.exportsEachRowOnce()
		})
	}
}

func TestARowversionThatCommitsLateIsDelivered(t *testing.T) {
	p := newProject(t, modes["incremental"].keys)
	p.exportsEachRowOnce()
	// One transaction holds version 501 while later ones commit.
	p.commit(501, 502, item(502, 502))
	p.exportsEachRowOnce()
	p.commit(501, 503, item(503, 503))
	p.exportsEachRowOnce()
	p.commit(0, 503, item(501, 501))
	p.exportsEachRowOnce()
	p.exportsEachRowOnce()
}
