package main

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

func TestRowsSurviveAnyFetchSize(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.exec(`CREATE TABLE t AS SELECT nullif(i % 100, 3)::int2 AS a, nullif(i, 77) AS b, nullif(i % 5, 1) * 10000000000 AS c,
			nullif(i % 3, 0) = 1 AS d, (nullif(i % 1000, 9) / -7.0)::numeric(12,2) AS e, md5(nullif(i % 9, 0)::text)::uuid AS f,
			repeat('é', CASE WHEN i % 4000 = 0 THEN i * 300 ELSE nullif(i % 40, 5) END) AS g FROM generate_series(1, 12000) i`)
		want := d.exec(`SELECT array_to_string(ARRAY[a::text, b::text, c::text, d::text, e::text, f::text, g], '|', '<null>') FROM t`)
		for _, fetch := range []*pluginv1.Fetch{nil, {MaxRows: 7}, {MaxRows: 3000}, {MaxRows: 1000, Throttled: true}, {MaxBytes: 1 << 20}} {
			rows, end, err := d.TryRows(d.Table("t"), client.ReadOptions{Fetch: fetch, Count: true, MaxValueBytes: 7_200_000})
			same := strings.Join(rows, "\n") == strings.Join(want, "\n")
			ct.Equal(t, fmt.Sprint(fetch), []any{err, same, end.GetSourceRows()}, []any{nil, true, 12000})
		}
		_, _, err := d.TryRows(d.Table("t"), client.ReadOptions{MaxValueBytes: 7_199_999})
		ct.FailsWith(t, err, fail.Permanent, "RIVET_VALUE_TOO_LARGE", `"g"`)
	})
}

func TestNoticesAmongRows(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec("CREATE FUNCTION noisy(i int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE NOTICE ''%'', i; RETURN i; END'")
	ct.Equal(t, "rows", d.Rows(d.Query("SELECT noisy(i) FROM generate_series(1, 3) i")), []string{"1", "2", "3"})
}

func TestStatementTimeoutIsPerFetch(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		q := d.Query("SELECT pg_sleep(0.02)::text FROM generate_series(1, 30)")
		q.StatementTimeout = 500 * time.Millisecond
		rows, _, err := d.TryRows(q, client.ReadOptions{Fetch: &pluginv1.Fetch{MaxRows: 1}})
		ct.Equal(t, "small fetches", []any{len(rows), err}, []any{30, nil})
		q.StatementTimeout = 50 * time.Millisecond
		_, _, err = d.TryRows(q, client.ReadOptions{})
		ct.FailsWith(t, err, fail.Permanent, "RIVET_SOURCE_STATEMENT_TIMEOUT")
	})
}

func TestServerTimeoutsDoNotApply(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.reopen(d.url.String() + "?statement_timeout=1h&lock_timeout=1h&idle_in_transaction_session_timeout=1h")
	q := d.Query("SELECT setting FROM pg_settings WHERE name IN ('statement_timeout', 'lock_timeout', 'idle_in_transaction_session_timeout')")
	ct.Equal(t, "timeouts", d.Rows(q), []string{"0", "0", "0"})
}

func TestLockWaits(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec("CREATE TABLE t AS SELECT 1 AS id")
	q, writer := d.Table("t"), d.connect()
	run(t, writer, "BEGIN; TRUNCATE t; INSERT INTO t VALUES (2)")

	impatient := q
	impatient.LockTimeout = time.Millisecond
	ct.FailsWith(t, <-d.StartRead(t.Context(), impatient), fail.Transient, "lock_timeout_s")
	impatient.LockTimeout, impatient.StatementTimeout = 0, 50*time.Millisecond
	ct.FailsWith(t, <-d.StartRead(t.Context(), impatient), fail.Permanent, "RIVET_SOURCE_STATEMENT_TIMEOUT")

	// The table always has one row, and a snapshot from before the reload would see none.
	read, counted := d.StartRead(t.Context(), q), make(chan int64)
	go func() { counted <- ct.Must(d.Count(t.Context(), q)) }()
	d.awaitBackends(2, "wait_event_type = 'Lock'")
	run(t, writer, "COMMIT")
	ct.FailsWith(t, <-read, fail.Transient, "truncated")
	ct.Equal(t, "count", <-counted, 1)
	ct.Equal(t, "the retry", d.Rows(q), []string{"2"})
}

func TestCountIsInTheSnapshotOfTheRead(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec("CREATE TABLE t AS SELECT repeat('x', 1000) AS v FROM generate_series(1, 20000)")
	q := d.Table("t")
	end := ct.Must(d.Read(t.Context(), q, client.ReadOptions{Fields: q.Schema.Columns, Count: true}, func(column.Batch) error {
		d.exec("INSERT INTO t VALUES ('late')")
		return nil
	}))
	ct.Equal(t, "rows and count", []int64{end.GetRows(), end.GetSourceRows()}, []int64{20000, 20000})
}

const terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'rivet'"

func TestLostConnections(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		read := d.StartRead(t.Context(), d.Query("SELECT pg_sleep(600)::text"))
		d.awaitBackends(1, "wait_event = 'PgSleep'")
		d.exec(terminate)
		ct.FailsWith(t, <-read, fail.Transient)
	})
	d := newDatabase(t, newServer, "")
	q := d.Query("SELECT 1 AS a")
	d.exec(terminate)
	d.awaitBackends(0, "true")
	ct.Equal(t, "after an idle connection died", d.Rows(q), []string{"1"})
}

func TestCancelDoesNotRelyOnTheServerNoticing(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		ctx, cancel := context.WithCancel(t.Context())
		read := d.StartRead(ctx, d.Query(`SELECT set_config('client_connection_check_interval', '0', true) || pg_sleep(600) AS nap`))
		d.awaitBackends(1, "wait_event = 'PgSleep'")
		cancel()
		ct.FailsWith(t, <-read, fail.Transient)
		d.awaitBackends(0, "state <> 'idle'")
	})
}

func TestPoolerIsNamedAndLeftClean(t *testing.T) {
	ct.Equal(t, "warnings when direct", len(newDatabase(t, newServer, "").Opened.Warnings), 0)
	d := newDatabase(t, pooler, "")
	ct.Equal(t, "warning", strings.Contains(strings.Join(d.Opened.Warnings, ""), "pooler"), true)

	through := *d
	through.direct = d.url.String()
	other := through.connect()
	const state = `SELECT pg_backend_pid() || string_agg(name || setting, ',') FROM pg_settings
		UNION ALL SELECT name FROM pg_cursors UNION ALL SELECT name FROM pg_prepared_statements`
	before := run(t, other, state)
	q := d.Described(sdk.Query{SQL: "SELECT pg_backend_pid()", StatementTimeout: time.Hour, LockTimeout: time.Hour})
	ct.Equal(t, "the same backend", strings.HasPrefix(before[0], d.Rows(q)[0]), true)
	ct.Equal(t, "the session", run(t, other, state), before)
}

func BenchmarkRead(b *testing.B) {
	d := newDatabase(b, newServer, "")
	d.exec(`CREATE TABLE large AS SELECT i::int8 AS id, i % 5000 AS customer, (i / 100.0)::numeric(12,2) AS price, 'new' AS status, now() AS at
		FROM generate_series(1, 500000) i; CREATE TABLE small AS SELECT * FROM large LIMIT 10`)
	for _, table := range []string{"large", "small"} {
		b.Run(table, func(b *testing.B) {
			for b.Loop() {
				q := d.Table(table)
				options := client.ReadOptions{Fields: q.Schema.Columns, Fetch: &pluginv1.Fetch{MaxRows: 10000}}
				ct.Must(d.Read(b.Context(), q, options, func(column.Batch) error { return nil }))
			}
		})
	}
}
