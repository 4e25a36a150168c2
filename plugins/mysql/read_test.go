package main

import (
	"context"
	"testing"
	"time"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
)

// bulky has more rows than the sockets and the plugin hold.
func (d *database) bulky() sdk.Query {
	d.exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT i FROM " + numbers(8000))
	return d.Query("SELECT id, repeat('x', 8000) AS filler FROM t")
}

// readPausing calls pause after the first batch.
func (d *database) readPausing(q sdk.Query, pause func()) (rows, counted int64, err error) {
	end, err := d.Read(d.t.Context(), q, client.ReadOptions{Fields: q.Schema.Columns, Count: true}, func(column.Batch) error {
		pause()
		pause = func() {}
		return nil
	})
	return end.GetRows(), end.GetSourceRows(), err
}

func TestRowsAndCountShareASnapshot(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.setGlobal(map[bool]string{false: "transaction_isolation", true: "tx_isolation"}[d.mariaDB], "'READ-UNCOMMITTED'")
		d.reopen()
		rows, counted, err := d.readPausing(d.bulky(), func() { d.exec("DELETE FROM t WHERE id > 7000") })
		ct.Equal(t, "rows, count and error", []any{rows, counted, err}, []any{8000, 8000, nil})
	})
}

func TestASlowDestinationTripsNoTimeout(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		q := d.bulky()
		d.setGlobal("net_write_timeout", "1")
		d.setGlobal("sql_select_limit", "5")
		d.setGlobal(map[bool]string{false: "max_execution_time", true: "max_statement_time"}[d.mariaDB], map[bool]string{false: "2000", true: "2"}[d.mariaDB])
		d.reopen()
		q.StatementTimeout = 3 * time.Second
		rows, _, err := d.readPausing(q, func() { time.Sleep(3500 * time.Millisecond) })
		ct.Equal(t, "rows and error", []any{rows, err}, []any{8000, nil})
	})
}

func TestLostConnections(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		q := d.bulky()
		_, _, err := d.readPausing(q, func() { d.exec("KILL " + d.awaitSessions(1, "INFO LIKE '%filler%'")[0]) })
		ct.FailsWith(t, err, fail.Transient)

		ct.Must(d.Count(t.Context(), q))
		d.exec("KILL " + d.awaitSessions(1, "TRUE")[0])
		d.awaitSessions(0, "TRUE")
		ct.Equal(t, "a count after an idle connection died", ct.Must(d.Count(t.Context(), q)), 8000)

		_, _, err = d.readPausing(q, func() { d.exec("KILL QUERY " + d.awaitSessions(1, "INFO LIKE '%filler%'")[0]) })
		ct.FailsWith(t, err, fail.Permanent, "who cancelled")
	})
}

func TestLockWaits(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		q, locker := d.bulky(), d.connect()
		run(t, locker, "LOCK TABLES t WRITE")
		ctx, cancel := context.WithCancel(t.Context())
		done := d.StartRead(ctx, q)
		d.awaitSessions(1, "STATE LIKE '%lock%'")
		cancel()
		ct.FailsWith(t, <-done, fail.Transient)
		d.awaitSessions(0, "STATE LIKE '%lock%'")

		q.LockTimeout = time.Millisecond
		ct.FailsWith(t, <-d.StartRead(t.Context(), q), fail.Transient, "lock_timeout_s")
	})
}

func TestAUserWithOneGrantCancelsItsQuery(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.becomeUser("SELECT ON *", "")
		ctx, cancel := context.WithCancel(t.Context())
		done := d.StartRead(ctx, d.Query(busyQuery))
		d.awaitSessions(1, "INFO LIKE '%BENCHMARK%' AND COMMAND <> 'Prepare'")
		cancel()
		ct.FailsWith(t, <-done, fail.Transient)
		d.awaitSessions(0, "INFO LIKE '%BENCHMARK%'")
	})
}

func TestQueriesOnlyRead(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int); CREATE FUNCTION scribble() RETURNS int DETERMINISTIC BEGIN INSERT INTO t VALUES (1); RETURN 1; END")
		for sql, word := range map[string]string{
			"SELECT scribble() AS v":        "only reads",
			"SELECT 1; DROP TABLE t":        "second statement",
			"DELETE FROM t":                 "syntax",
			"SELECT ? AS v":                 "${NAME}",
			"SELECT id, id FROM t":          "name of its own",
			"SELECT missing FROM t -- note": "missing",
		} {
			q := sdk.Query{SQL: sql}
			var err error
			if q.Schema, err = d.Describe(t.Context(), q); err == nil {
				err = <-d.StartRead(t.Context(), q)
			}
			ct.FailsWith(t, err, fail.Permanent, word)
		}
		ct.Equal(t, "the rows written", d.ask("SELECT count(*) FROM t"), []string{"0"})
	})
}

func TestParametersStayValuesInEverySQLMode(t *testing.T) {
	const value = `a\' OR "1\"\`
	onEachServer(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (`" + value + "` int, doc json); INSERT INTO t VALUES (7, '1')")
		d.setGlobal("sql_mode", "''")
		for mode, doubleQuoted := range map[string]string{"": value, "NO_BACKSLASH_ESCAPES": value, "ANSI": "7", "ANSI_QUOTES,NO_BACKSLASH_ESCAPES": "7"} {
			d.exec("SET GLOBAL sql_mode = '" + mode + "'")
			d.reopen()
			// A connection made later is in the mode that Open saw.
			d.exec("SET GLOBAL sql_mode = ''; KILL " + d.awaitSessions(1, "ID = (SELECT max(ID) FROM information_schema.PROCESSLIST WHERE DB = DATABASE())")[0])
			q := d.Described(sdk.Query{SQL: `SELECT '${v}' AS a, "${v}" AS b FROM t # it's ${undefined}`, Params: map[string]string{"v": value}})
			ct.Equal(t, mode, d.Rows(q), []string{value + "|" + doubleQuoted})
			ct.Equal(t, mode, d.Table("t").Schema.Columns[1].Type.String(), "json")
		}
	})
}

func TestAChangedTypeIsDrift(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		table := d.valuesOf("int", "1")
		q := d.Table(table)
		d.exec("ALTER TABLE " + table + " MODIFY v bigint")
		ct.FailsWith(t, <-d.StartRead(t.Context(), q), fail.Drift, "int4 to int8")
	})
}

func TestProbe(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.Query("SELECT 1") // this leaves the connection in UTC
		before := time.Now().Truncate(time.Microsecond)
		probe := ct.Must(d.Probe(t.Context()))
		if _, offset := probe.Now.Zone(); offset != 19800 || probe.Now.Before(before) || probe.Now.After(time.Now()) || probe.Pressure == nil {
			t.Errorf("at %s the probe gave %+v", before, probe)
		}
	})
}
