package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rivet-export/rivet/sdk"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
)

func withShares(t *testing.T, d *database, q sdk.Query, n int, use func(sdk.Shares)) {
	t.Helper()
	err := d.Snapshot(t.Context(), q, n, func(shares sdk.Shares) error {
		use(shares)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	d.awaitBackends(0, "state <> 'idle'")
}

func expectNoShares(t *testing.T, d *database, q sdk.Query, reason string) {
	t.Helper()
	withShares(t, d, q, 2, func(shares sdk.Shares) {
		if len(shares.Shares) > 0 || !strings.Contains(shares.Reason, reason) {
			t.Errorf("got %+v, want no shares because of %q", shares, reason)
		}
	})
}

func TestSharesHoldEachRowOfOneSnapshot(t *testing.T) {
	for _, server := range []string{newServer, oldServer} {
		d := newDatabase(t, server, "")
		d.exec(`CREATE TABLE plain AS SELECT generate_series(1, 5000) AS id; CREATE MATERIALIZED VIEW kept AS TABLE plain;
			CREATE TABLE empty (id int); CREATE TABLE late AS SELECT generate_series(9000, 9999) AS id;
			CREATE TABLE parent (id int); CREATE TABLE child () INHERITS (parent); INSERT INTO child TABLE plain;
			CREATE TABLE parts (id int) PARTITION BY RANGE (id);
			CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (1000); CREATE TABLE high PARTITION OF parts FOR VALUES FROM (1000) TO (9000);
			INSERT INTO parts TABLE plain`)
		for _, c := range []struct {
			table, change string
			shares        int
		}{
			{"plain", "UPDATE plain SET id = -id", 3},
			{"kept", "SELECT 1", 3},
			{"empty", "INSERT INTO empty VALUES (1)", 1},
			{"parent", "DELETE FROM parent", 3},
			{"parts", "ALTER TABLE parts ATTACH PARTITION late FOR VALUES FROM (9000) TO (10000)", 3},
		} {
			q, want := d.Table(c.table), d.exec("TABLE "+c.table)
			var got []string
			withShares(t, d, q, 3, func(shares sdk.Shares) {
				ct.Equal(t, c.table+" shares", len(shares.Shares), c.shares)
				d.exec(c.change)
				for _, q.Share = range shares.Shares {
					rows := d.Rows(q)
					ct.Equal(t, "count", ct.Must(d.Count(t.Context(), q)), len(rows))
					got = append(got, rows...)
				}
			})
			ct.Equal(t, c.table, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
			ct.FailsWith(t, <-d.StartRead(t.Context(), q), fail.Transient, "snapshot")
		}
	}
}

func TestWhatCannotBeShared(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec("CREATE TABLE t (id int); CREATE VIEW v AS TABLE t")
	expectNoShares(t, d, d.Table("v"), "view")
	expectNoShares(t, d, d.Query("TABLE t"), "query")
	d = newDatabase(t, pooler, "")
	d.exec("CREATE TABLE t (id int)")
	expectNoShares(t, d, d.Table("t"), "pooler")
}

func TestHolderLocksAndWorkersDoNotWaitForEver(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec("CREATE TABLE t (id int)")
	withShares(t, d, d.Table("t"), 2, func(shares sdk.Shares) {
		if _, err := d.connect().Exec(t.Context(), "BEGIN; LOCK t NOWAIT").ReadAll(); err == nil {
			t.Error("the table is not locked")
		}
		q := d.Query("SELECT current_setting('lock_timeout') AS timeout, '(0,1)'::tid AS ctid")
		q.Share = shares.Shares[0]
		for _, q.LockTimeout = range []time.Duration{0, time.Hour} {
			ct.Equal(t, "lock_timeout", d.Rows(q, sdk.Text("timeout")), []string{"5s"})
		}
	})
}
