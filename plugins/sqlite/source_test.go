package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/model"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

func launch(t *testing.T, dir string) *ct.Subject { return ct.Launch(t, "sqlite", binary, dir) }

func open(t *testing.T, dir string) *ct.Subject { return launch(t, dir).Connect("sqlite:test.db", "") }

// firstColumn reads the first column of q, as the type override if that is not empty.
func firstColumn(plugin *ct.Subject, q model.Query, override string) ([]string, error) {
	field := q.Schema.Columns[0]
	if override != "" {
		field.Type = ct.Must(column.ParseOverride(override))
	}
	values, _, err := plugin.TryRows(q, client.ReadOptions{Fields: []column.Field{field}})
	return values, err
}

func TestOpenTakesAnyPath(t *testing.T) {
	dir, db := create(t, "CREATE TABLE t (a)")
	db.Close()
	dir, _ = filepath.EvalSymlinks(dir)
	previous := "test.db"
	for _, name := range []string{"a b#c%41é'.db", "x.db?mode=rwc&_pragma=1", ":memory:", "file:y"} {
		path := filepath.Join(dir, name)
		if err := os.Rename(filepath.Join(dir, previous), path); err != nil {
			t.Fatal(err)
		}
		previous = name
		for _, url := range []string{"sqlite:" + name, "sqlite://" + path} {
			plugin := launch(t, dir)
			if opened, err := plugin.Open(t.Context(), &pluginv1.Connection{Url: url}, nil, nil); err != nil || opened.Identity != "sqlite:"+path {
				t.Fatalf("%s: got %+v, %v", url, opened, err)
			}
			plugin.Described(model.Query{Table: "t"})
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the directory holds %v", files)
	}
}

func TestOpenRefuses(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "notes"), []byte(strings.Repeat("text\n", 100)), 0o600); err != nil {
		t.Fatal(err)
	}
	plugin := launch(t, dir)
	for want, connection := range map[string]*pluginv1.Connection{
		"cannot open the SQLite database": {Url: "sqlite:missing.db"},
		"is not a file":                   {Url: "sqlite:."},
		"is not a SQLite database":        {Url: "sqlite:notes"},
		"needs the URL of a file":         {Host: "localhost"},
		"has no TLS":                      {Url: "sqlite:notes", TlsMode: "require"},
	} {
		_, err := plugin.Open(t.Context(), connection, nil, nil)
		ct.FailsWith(t, err, fail.Permanent, want)
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the directory holds %v", files)
	}
}

func TestDescribe(t *testing.T) {
	dir, _ := create(t, `
		CREATE TABLE "a""b.c" (id INTEGER PRIMARY KEY, u TEXT NOT NULL UNIQUE, n UNIQUE, p NOT NULL, g INT AS (id + 1));
		CREATE UNIQUE INDEX partial ON "a""b.c" (p) WHERE p > 0;
		CREATE UNIQUE INDEX expression ON "a""b.c" (p, p + 1);
		INSERT INTO "a""b.c" VALUES (1, 1, 1, 1), (2, 2, 2, 0);
		CREATE TABLE nullable (id INT PRIMARY KEY);
		CREATE TABLE descending (id INTEGER PRIMARY KEY DESC);
		CREATE TABLE pair (a, b, c NOT NULL UNIQUE, PRIMARY KEY (b, a)) WITHOUT ROWID;
		CREATE VIEW v AS SELECT id, id + 1 AS next FROM nullable;
		ANALYZE`)
	plugin := open(t, dir)
	for table, want := range map[string]string{
		`A"B.C`:      "id int8!, u text!, n text, p text!, g int8, [[id] [u]] 2",
		"nullable":   "id int8, [] 0",
		"descending": "id int8, [] 0",
		"main.pair":  "a text!, b text!, c text!, [[b a] [c]] 0",
		"v":          "id int8, next text, [] 0",
	} {
		schema, got := plugin.Described(model.Query{Table: table}).Schema, ""
		for _, c := range schema.Columns {
			got += fmt.Sprintf("%s %s%s, ", c.Name, c.Type, map[bool]string{true: "!"}[c.NotNull])
		}
		if got += fmt.Sprint(schema.Keys, schema.Rows); got != want {
			t.Errorf("%s: got %s, want %s", table, got, want)
		}
	}
	for want, q := range map[string]model.Query{
		"RIVET_SOURCE_TABLE_NOT_FOUND": {Table: "other"},
		"no such column: nope":         {SQL: "SELECT nope FROM v"},
		"syntax error":                 {SQL: "DELETE FROM pair RETURNING a"},
		"a second statement":           {SQL: "SELECT 1; DROP TABLE pair"},
	} {
		_, err := plugin.Describe(t.Context(), q)
		ct.FailsWith(t, err, fail.Permanent, want)
	}
}

func TestALockIsTransient(t *testing.T) {
	dir, db := create(t, "CREATE TABLE t (a)")
	plugin := open(t, dir)
	q := plugin.Described(model.Query{Table: "t"})
	execute(t, db, "BEGIN EXCLUSIVE; INSERT INTO t VALUES (1)")

	// This one opens while the file is locked, and has not seen the schema.
	fresh := open(t, dir)
	for _, p := range []*ct.Subject{plugin, fresh} {
		impatient := q
		impatient.LockTimeout = 20 * time.Millisecond
		_, err := p.Count(t.Context(), impatient)
		ct.FailsWith(t, err, fail.Transient, "RIVET_SOURCE_LOCK_TIMEOUT")
		impatient.LockTimeout, impatient.StatementTimeout = 0, 20*time.Millisecond
		_, err = p.Count(t.Context(), impatient)
		ct.FailsWith(t, err, fail.Permanent, "RIVET_SOURCE_STATEMENT_TIMEOUT")
	}

	committed := make(chan error)
	time.AfterFunc(100*time.Millisecond, func() {
		_, err := db.Exec("COMMIT")
		committed <- err
	})
	if rows, err := plugin.Count(t.Context(), q); rows != 1 || err != nil {
		t.Errorf("with no lock timeout: got %d, %v", rows, err)
	}
	if err := <-committed; err != nil {
		t.Fatal(err)
	}
}

func TestAReadHasOneSnapshotAndIsNotTimedWhileItWaits(t *testing.T) {
	const rows = 100 // of 100 kB, which is more than the plugin may run ahead
	dir, db := create(t, "PRAGMA journal_mode = wal; CREATE TABLE t (a BLOB);"+endless+fmt.Sprint("INSERT INTO t SELECT zeroblob(100000) FROM n LIMIT ", rows))
	plugin := open(t, dir)
	q := plugin.Described(model.Query{Table: "t"})
	q.StatementTimeout = time.Second
	first := true
	end, err := plugin.Read(t.Context(), q, client.ReadOptions{Fields: q.Schema.Columns, Count: true}, func(column.Batch) error {
		if first {
			execute(t, db, "DELETE FROM t WHERE rowid % 2")
			time.Sleep(q.StatementTimeout + 200*time.Millisecond)
		}
		first = false
		return nil
	})
	if err != nil || end.GetRows() != rows || end.GetSourceRows() != rows {
		t.Errorf("got %v, %v", end, err)
	}
}

func TestTheStatementTimeoutIsForEachFetch(t *testing.T) {
	dir, _ := create(t, "CREATE TABLE t (a)")
	plugin := open(t, dir)
	q := plugin.Described(model.Query{SQL: endless + "SELECT i FROM n WHERE i % 100 = 0"})
	q.StatementTimeout = 500 * time.Millisecond
	for maxRows, want := range map[int64]string{100: "deadline exceeded", 0: "RIVET_SOURCE_STATEMENT_TIMEOUT"} {
		ctx, cancel := context.WithTimeout(t.Context(), 3*q.StatementTimeout)
		o := client.ReadOptions{Fields: q.Schema.Columns, Fetch: &pluginv1.Fetch{MaxRows: maxRows}}
		_, err := plugin.Read(ctx, q, o, func(column.Batch) error { return nil })
		ct.FailsWith(t, err, fail.Permanent, want)
		cancel()
	}
}
