package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

var binary string

func TestMain(m *testing.M) { conformancetest.Main(m, ".", &binary) }

// The variables that scripts/with-servers sets.
const (
	newServer = "RIVET_TEST_POSTGRES_URL"
	oldServer = "RIVET_TEST_POSTGRES_OLD_URL"
	pooler    = "RIVET_TEST_PGBOUNCER_URL"
)

func need(t testing.TB, variable string) string {
	value := os.Getenv(variable)
	if value == "" && os.Getenv("CI") == "true" {
		t.Fatalf("%s is not set", variable)
	} else if value == "" {
		t.Skipf("%s is not set; run under scripts/with-servers", variable)
	}
	return value
}

func onEachServer(t *testing.T, test func(*testing.T, *database)) {
	for name, variable := range map[string]string{"new": newServer, "old": oldServer, "pooler": pooler} {
		t.Run(name, func(t *testing.T) { test(t, newDatabase(t, variable, "")) })
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// database is a fresh database, with a plugin opened on it.
type database struct {
	*client.Plugin
	t      testing.TB
	url    *url.URL
	direct string
	opened sdk.Opened
	admin  *pgconn.PgConn
}

func newDatabase(t testing.TB, variable, options string) *database {
	d := &database{t: t, url: must(url.Parse(need(t, variable)))}
	if variable == pooler {
		variable = newServer
	}
	direct := must(url.Parse(need(t, variable)))
	d.direct = direct.String()
	server, name := d.connect(), uniqueName()
	run(t, server, "CREATE DATABASE "+name+" "+options)
	t.Cleanup(func() { run(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	d.url.Path, direct.Path = "/"+name, "/"+name
	d.direct = direct.String()
	d.admin = d.connect()
	// None of these may show in what the plugin reads.
	for _, setting := range []string{
		"timezone = 'Asia/Kolkata'", "datestyle = 'SQL, DMY'", "intervalstyle = sql_standard", "extra_float_digits = -3", "bytea_output = escape",
	} {
		d.exec("ALTER DATABASE " + name + " SET " + setting)
	}
	d.reopen(d.url.String())
	return d
}

func uniqueName() string { return "t_" + strings.ToLower(rand.Text()) }

func open(t testing.TB, c *pluginv1.Connection) (*client.Plugin, sdk.Opened, error) {
	plugin := must(client.Launch(t.Context(), "postgres", binary, t.TempDir()))
	t.Cleanup(plugin.Close)
	opened, err := plugin.Open(t.Context(), c, nil, nil)
	return plugin, opened, err
}

func (d *database) reopen(url string) {
	var err error
	if d.Plugin, d.opened, err = open(d.t, &pluginv1.Connection{Url: url}); err != nil {
		d.t.Fatal(err)
	}
}

// becomeUser reopens the plugin as a new role with no grants, and returns its name.
func (d *database) becomeUser() string {
	name, as := uniqueName(), *d.url
	d.exec("CREATE ROLE " + name + " LOGIN PASSWORD 'secret'")
	d.t.Cleanup(func() { d.exec("DROP OWNED BY " + name + "; DROP ROLE " + name) })
	as.User = url.UserPassword(name, "secret")
	d.reopen(as.String())
	return name
}

func (d *database) connect() *pgconn.PgConn {
	conn := must(pgconn.Connect(d.t.Context(), d.direct+"?sslmode=disable&timezone=UTC"))
	d.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

const null = "<null>"

// run returns the first column of the last statement.
func run(t testing.TB, conn *pgconn.PgConn, sql string) (values []string) {
	t.Helper()
	results, err := conn.Exec(context.Background(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	for _, row := range results[len(results)-1].Rows {
		if values = append(values, string(row[0])); row[0] == nil {
			values[len(values)-1] = null
		}
	}
	return values
}

func (d *database) exec(sql string) []string {
	d.t.Helper()
	return run(d.t, d.admin, sql)
}

// awaitBackends waits until n of the plugin's backends meet the condition.
func (d *database) awaitBackends(n int, condition string) {
	d.t.Helper()
	sql := "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'rivet' AND " + condition
	for deadline := time.Now().Add(20 * time.Second); len(d.exec(sql)) != n; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			d.t.Fatalf("there never were %d backends with %s", n, condition)
		}
	}
}

func (d *database) described(q sdk.Query) sdk.Query {
	d.t.Helper()
	var err error
	if q.Schema, err = d.Describe(d.t.Context(), q); err != nil {
		d.t.Fatal(err)
	}
	return q
}

func (d *database) table(name string) sdk.Query { return d.described(sdk.Query{Table: name}) }
func (d *database) query(sql string) sdk.Query  { return d.described(sdk.Query{SQL: sql}) }

// tryRead gives each row as its formatted values, joined by bars.
func (d *database) tryRead(q sdk.Query, o client.ReadOptions) (rows []string, end *pluginv1.ReadEnd, err error) {
	if o.Fields == nil {
		o.Fields = q.Schema.Columns
	}
	end, err = d.Read(d.t.Context(), q, o, func(batch column.Batch) error {
		for r := range batch.Rows() {
			values := make([]string, len(batch))
			for i, v := range batch {
				if values[i] = null; !v.IsNull(r) {
					values[i] = string(v.Format(nil, r))
				}
			}
			rows = append(rows, strings.Join(values, "|"))
		}
		return nil
	})
	return rows, end, err
}

func (d *database) read(q sdk.Query, fields ...sdk.Column) []string {
	d.t.Helper()
	rows, _, err := d.tryRead(q, client.ReadOptions{Fields: fields})
	if err != nil {
		d.t.Fatal(err)
	}
	return rows
}

// startRead reads in the background, and gives the outcome.
func (d *database) startRead(ctx context.Context, q sdk.Query) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := d.Read(ctx, q, client.ReadOptions{Fields: q.Schema.Columns}, func(column.Batch) error { return nil })
		done <- err
	}()
	return done
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if g, w := fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want); g != w {
		t.Errorf("%s:\n got %.2000s\nwant %.2000s", what, g, w)
	}
}

func failsWith(t testing.TB, err error, class fail.Class, words ...string) {
	t.Helper()
	if fail.ClassOf(err) != class {
		t.Errorf("got class %d, want %d: %v", fail.ClassOf(err), class, err)
		return
	}
	for _, word := range words {
		if !strings.Contains(fail.CodeOf(err)+" "+err.Error(), word) {
			t.Errorf("%q is not in: %v", word, err)
		}
	}
}
