package main

import (
	"context"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
)

var binary string

func TestMain(m *testing.M) { ct.Main(m, ".", &binary) }

// The variables that scripts/with-servers sets.
const (
	newServer = "RIVET_TEST_POSTGRES_URL"
	oldServer = "RIVET_TEST_POSTGRES_OLD_URL"
	pooler    = "RIVET_TEST_PGBOUNCER_URL"
)

func onEachServer(t *testing.T, test func(*testing.T, *database)) {
	for name, variable := range map[string]string{"new": newServer, "old": oldServer, "pooler": pooler} {
		t.Run(name, func(t *testing.T) { test(t, newDatabase(t, variable, "")) })
	}
}

// database is a fresh database, with a plugin opened on it.
type database struct {
	*ct.Subject
	t      testing.TB
	url    *url.URL
	direct string
	admin  *pgconn.PgConn
}

func newDatabase(t testing.TB, variable, options string) *database {
	d := &database{t: t, url: ct.Must(url.Parse(ct.Need(t, variable)))}
	if variable == pooler {
		variable = newServer
	}
	direct := ct.Must(url.Parse(ct.Need(t, variable)))
	d.direct = direct.String()
	server, name := d.connect(), ct.UniqueName()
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

func launch(t testing.TB) *ct.Subject { return ct.Launch(t, "postgres", binary, t.TempDir()) }

func (d *database) reopen(url string) { d.Subject = launch(d.t).Connect(url, "") }

// becomeUser reopens the plugin as a new role with no grants, and returns its name.
func (d *database) becomeUser() string {
	name, as := ct.UniqueName(), *d.url
	d.exec("CREATE ROLE " + name + " LOGIN PASSWORD 'secret'")
	d.t.Cleanup(func() { d.exec("DROP OWNED BY " + name + "; DROP ROLE " + name) })
	as.User = url.UserPassword(name, "secret")
	d.reopen(as.String())
	return name
}

func (d *database) connect() *pgconn.PgConn {
	conn := ct.Must(pgconn.Connect(d.t.Context(), d.direct+"?sslmode=disable&timezone=UTC"))
	d.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// run returns the first column of the last statement.
func run(t testing.TB, conn *pgconn.PgConn, sql string) (values []string) {
	t.Helper()
	results, err := conn.Exec(context.Background(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	for _, row := range results[len(results)-1].Rows {
		if values = append(values, string(row[0])); row[0] == nil {
			values[len(values)-1] = ct.Null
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
	ct.Await(d.t, n, "backends with "+condition, func() []string { return d.exec(sql) })
}
