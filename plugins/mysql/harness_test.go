package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

var binary string

func TestMain(m *testing.M) { conformancetest.Main(m, ".", &binary) }

// The variables that scripts/with-servers sets. Both servers are at UTC+05:30.
const (
	mySQLServer   = "RIVET_TEST_MYSQL_URL"
	mariaDBServer = "RIVET_TEST_MARIADB_URL"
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
	t.Run("mysql", func(t *testing.T) { test(t, newDatabase(t, mySQLServer)) })
	t.Run("mariadb", func(t *testing.T) { test(t, newDatabase(t, mariaDBServer)) })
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
	t       testing.TB
	name    string
	mariaDB bool
	url     *url.URL
	opened  sdk.Opened
	// admin is in UTC, and stores whatever it is given.
	admin *sql.Conn
}

func newDatabase(t testing.TB, variable string) *database {
	d := &database{t: t, name: uniqueName(), mariaDB: variable == mariaDBServer, url: must(url.Parse(need(t, variable)))}
	d.admin = d.connect()
	d.exec("CREATE DATABASE " + d.name + "; USE " + d.name)
	t.Cleanup(func() { d.exec("DROP DATABASE " + d.name) })
	d.url.Path = "/" + d.name
	d.reopen()
	return d
}

func uniqueName() string { return "t_" + strings.ToLower(rand.Text()) }

func (d *database) connect() *sql.Conn {
	config := must(parseConfig(sdk.Connection{URL: d.url.String()}))
	config.MultiStatements = true
	db := sql.OpenDB(must(mysql.NewConnector(config)))
	conn := must(db.Conn(d.t.Context()))
	d.t.Cleanup(func() { _, _ = conn.Close(), db.Close() })
	run(d.t, conn, "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES'")
	return conn
}

func open(t testing.TB, c *pluginv1.Connection) (*client.Plugin, sdk.Opened, error) {
	plugin := must(client.Launch(t.Context(), "mysql", binary, t.TempDir()))
	t.Cleanup(plugin.Close)
	opened, err := plugin.Open(t.Context(), c, nil, nil)
	return plugin, opened, err
}

func (d *database) reopen() {
	d.t.Helper()
	var err error
	if d.Plugin, d.opened, err = open(d.t, &pluginv1.Connection{Url: d.url.String()}); err != nil {
		d.t.Fatal(err)
	}
}

// becomeUser reopens the plugin as a new user with one grant, and returns its name.
func (d *database) becomeUser(grant, options string) string {
	name := uniqueName()
	d.exec(fmt.Sprintf("CREATE USER %s IDENTIFIED BY 'secret' %s; GRANT %s TO %[1]s", name, options, grant))
	d.t.Cleanup(func() { d.exec("DROP USER " + name) })
	d.url.User = url.UserPassword(name, "secret")
	d.reopen()
	return name
}

// setGlobal changes the server for the length of a test, so no test here is parallel.
func (d *database) setGlobal(name, value string) {
	d.exec(fmt.Sprintf("SET @old_%s = @@global.%[1]s; SET GLOBAL %[1]s = %s", name, value))
	d.t.Cleanup(func() { d.exec(fmt.Sprintf("SET GLOBAL %s = @old_%[1]s", name)) })
}

// numbers is a table of the column i, from 1 to n.
func numbers(n int) string {
	const digits = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	sum, tables := "1", []string{}
	for place := 1; place == 1 || place < n; place *= 10 {
		sum, tables = fmt.Sprintf("%s + %d * t%[2]d.d", sum, place), append(tables, fmt.Sprintf("%s AS t%d", digits, place))
	}
	return fmt.Sprintf("(SELECT %s AS i FROM %s WHERE %[1]s <= %[3]d) AS numbers", sum, strings.Join(tables, ", "), n)
}

const null = "<null>"

func run(t testing.TB, conn *sql.Conn, statements string) {
	t.Helper()
	if _, err := conn.ExecContext(context.Background(), statements); err != nil {
		t.Fatalf("%.500s: %v", statements, err)
	}
}

func (d *database) exec(statements string) {
	d.t.Helper()
	run(d.t, d.admin, statements)
}

// ask returns the one column of a query.
func (d *database) ask(query string) (values []string) {
	d.t.Helper()
	rows, err := d.admin.QueryContext(context.Background(), query)
	for err == nil && rows.Next() {
		value := sql.NullString{}
		if err = rows.Scan(&value); !value.Valid {
			value.String = null
		}
		values = append(values, value.String)
	}
	if err != nil || rows.Err() != nil {
		d.t.Fatalf("%s: %v", query, err)
	}
	return values
}

// awaitSessions waits until n other sessions in the database meet the condition, and returns their ids.
func (d *database) awaitSessions(n int, condition string) []string {
	d.t.Helper()
	query := "SELECT ID FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND ID <> CONNECTION_ID() AND " + condition
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if ids := d.ask(query); len(ids) == n {
			return ids
		}
	}
	d.t.Fatalf("there never were %d sessions with %s", n, condition)
	return nil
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
