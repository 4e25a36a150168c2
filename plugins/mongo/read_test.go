package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

func TestFlavours(t *testing.T) {
	d := newDatabase(t, `{"json": "canonical"}`)
	d.insert("c", doc("_id", int64(7), "at", bson.DateTime(0)), doc("_id", doc("a", "b"), "f", 1.0), doc("_id", nil))
	ct.Equal(t, "canonical", d.Rows(d.Table("c")), []string{
		`7|{"_id":{"$numberLong":"7"},"at":{"$date":{"$numberLong":"0"}}}`, `{"a":"b"}|{"_id":{"a":"b"},"f":{"$numberDouble":"1.0"}}`, `null|{"_id":null}`,
	})
	d.reopen(d.url.String(), "")
	ct.Equal(t, "relaxed", d.Rows(d.Table("c"))[0], `7|{"_id":7,"at":{"$date":"1970-01-01T00:00:00Z"}}`)
}

func TestWhatJSONWouldAlterIsUnfit(t *testing.T) {
	d := newDatabase(t, "")
	d.insert("bytes", doc("_id", 1), doc("_id", 2, "s", "a\xffb"))
	d.insert("wrapper", doc("_id", 3, "n", doc("$numberLong", "5")))
	under := func(table string, policy pluginv1.Unfit) ([]string, error) {
		rows, _, err := d.TryRows(d.Table(table), client.ReadOptions{OnUnfit: policy})
		return rows, err
	}
	_, err := under("bytes", pluginv1.Unfit_UNFIT_UNSPECIFIED)
	ct.FailsWith(t, err, fail.Refused, "RIVET_SOURCE_VALUE_UNREPRESENTABLE", `_id = "2"`, `"document": binary`)
	ct.Equal(t, "null", ct.Must(under("bytes", pluginv1.Unfit_UNFIT_NULL)), []string{`1|{"_id":1}`, `2|<null>`})
	ct.Equal(t, "clamp", ct.Must(under("bytes", pluginv1.Unfit_UNFIT_CLAMP))[1], "2|{\"_id\":2,\"s\":\"a\uFFFDb\"}")
	ct.Equal(t, "binary", d.Rows(d.Table("bytes"), sdk.Of(idColumn, column.Int64), sdk.Of(documentColumn, column.Binary))[1], fmt.Sprintf("2|%x", "{\"_id\":2,\"s\":\"a\xffb\"}"))

	_, err = under("wrapper", pluginv1.Unfit_UNFIT_UNSPECIFIED)
	ct.FailsWith(t, err, fail.Refused, `_id = "3"`, `"document": text`)
	ct.Equal(t, "text", d.Rows(d.Table("wrapper"), sdk.Text(documentColumn)), []string{`{"_id":3,"n":{"$numberLong":"5"}}`})
}

func TestTheLargestDocument(t *testing.T) {
	d := newDatabase(t, "")
	const width = 16<<20 - 100
	d.fill("c", 2, width)
	rows := d.Rows(d.Table("c"))
	ct.Equal(t, "whole", len(rows) == 2 && rows[1] == `1|{"_id":1,"filler":"`+strings.Repeat("x", width)+`"}`, true)
	_, _, err := d.TryRows(d.Table("c"), client.ReadOptions{MaxValueBytes: 1 << 20})
	ct.FailsWith(t, err, fail.Permanent, "RIVET_VALUE_TOO_LARGE")
}

func TestNames(t *testing.T) {
	d := newDatabase(t, "")
	for _, name := range []string{"Orders", "a.b", `say "hi"`, "twin", "Twin"} {
		d.fill(name, 3, 10)
	}
	for written, want := range map[string]string{"orders": "Orders", "a.b": "a.b", `say "hi"`: `say "hi"`, `"say ""hi"""`: `say "hi"`, `"Twin"`: "Twin"} {
		schema := d.Table(written).Schema
		ct.Equal(t, written, []any{schema.Table, schema.Rows, schema.RowBytes}, []any{want, int64(3), int64(37)})
	}
	for written, want := range map[string]string{"twin": "double quotes", `"orders"`: "no collection", "missing": `no collection "missing"`} {
		_, err := d.Describe(t.Context(), sdk.Query{Table: written})
		ct.FailsWith(t, err, fail.Permanent, want)
	}
	_, err := d.Describe(t.Context(), sdk.Query{SQL: "{}"})
	ct.FailsWith(t, err, fail.Permanent, "RIVET_CONFIG_SOURCE_MODE_UNSUPPORTED")

	q := d.Table("orders")
	d.command("drop", "Orders")
	_, _, err = d.TryRows(q, client.ReadOptions{})
	ct.FailsWith(t, err, fail.Permanent, "no collection")
}

func TestViewsAndTimeSeriesAreReadButNotPaged(t *testing.T) {
	d := newDatabase(t, "")
	d.fill("c", 1, 1)
	d.view("v", "c", doc("$project", doc("_id", 0)))
	d.command("create", "series", "timeseries", doc("timeField", "at"))
	d.insert("series", doc("at", bson.DateTime(0), "_id", 1), doc("at", bson.DateTime(1), "_id", 1))
	ct.Equal(t, "view", d.Rows(d.Table("v")), []string{`<null>|{"filler":"x"}`})
	ct.Equal(t, "series", d.Rows(d.Table("series"), sdk.Text(idColumn)), []string{"1", "1"})
	d.reopen(d.url.String(), `{"page_size": 10}`)
	for _, name := range []string{"v", "series"} {
		_, err := d.Describe(t.Context(), sdk.Query{Table: name})
		ct.FailsWith(t, err, fail.Permanent, "page_size")
	}
}

// meanwhile reads q in small fetches, and calls work while the first batch is held.
func (d *database) meanwhile(ctx context.Context, q sdk.Query, work func() error) (*pluginv1.ReadEnd, error) {
	o := client.ReadOptions{Fields: q.Schema.Columns, Count: true, Fetch: &pluginv1.Fetch{MaxRows: 10}}
	return d.Read(ctx, q, o, func(column.Batch) (err error) {
		if work != nil {
			work, err = nil, work()
		}
		return err
	})
}

// beyondBuffers documents of 100 kB are more than the plugin sends ahead.
const beyondBuffers = 400

func TestSnapshot(t *testing.T) {
	d := newDatabase(t, `{"read_concern": "snapshot"}`)
	d.fill("c", beyondBuffers, 100_000)
	end := ct.Must(d.meanwhile(t.Context(), d.Table("c"), func() error {
		_, err := d.db.Collection("c").DeleteMany(t.Context(), doc("_id", doc("$gte", 3)))
		return err
	}))
	ct.Equal(t, "read and counted", []int64{end.GetRows(), end.GetSourceRows()}, []int64{beyondBuffers, beyondBuffers})

	// The pages of one export share a time, even if the plugin is restarted.
	const paged = `{"read_concern": "snapshot", "page_size": 2}`
	d.reopen(d.url.String(), paged)
	q := d.Table("c").Within(sdk.Range{Key: byKey})
	d.insert("c", doc("_id", 9))
	d.reopen(d.url.String(), paged)
	ct.Equal(t, "page", d.Rows(q, sdk.Text(idColumn)), []string{"0", "1", "2"})
	ct.Equal(t, "highest", ct.Must(d.Seek(t.Context(), q, 0, true)), []string{`{"$numberInt":"2"}`})
	ct.Equal(t, "the next export", ct.Must(d.Count(t.Context(), d.Table("c"))), int64(4))

	q.Schema.Paging.Moment = "1.1"
	_, err := d.Count(t.Context(), q)
	ct.FailsWith(t, err, fail.Permanent, "minSnapshotHistoryWindowInSeconds")
}

func TestStoppingKillsTheCursor(t *testing.T) {
	d := newDatabase(t, "")
	d.fill("c", beyondBuffers, 100_000)
	cursors, stop := doc("ns", d.db.Name()+".c", "type", "idleCursor"), errors.New("stop")
	for settings, immortal := range map[string]bool{"": true, `{"no_cursor_timeout": false}`: false} {
		d.reopen(d.url.String(), settings)
		_, err := d.meanwhile(t.Context(), d.Table("c"), func() error {
			d.await(1, append(cursors, doc("cursor.noCursorTimeout", immortal)...))
			return stop
		})
		ct.Equal(t, "stopped", errors.Is(err, stop), true)
		d.await(0, cursors)
	}
}

func TestCancellingAndTimeoutsEndTheOperation(t *testing.T) {
	d := newDatabase(t, "")
	d.slowView("slow")
	q, running := d.Table("slow"), doc("appName", d.db.Name(), "command.find", "slow")
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		_, err := d.meanwhile(ctx, q, nil)
		done <- err
	}()
	d.await(1, running)
	cancel()
	<-done
	d.await(0, running)

	q.StatementTimeout = 200 * time.Millisecond
	_, err := d.Count(t.Context(), q)
	ct.FailsWith(t, err, fail.Permanent, "RIVET_SOURCE_STATEMENT_TIMEOUT")
	d.await(0, doc("appName", d.db.Name(), "command.aggregate", "slow"))
}

func TestASlowHostIsNotATimeout(t *testing.T) {
	d := newDatabase(t, "")
	d.fill("c", beyondBuffers, 100_000)
	q := d.Table("c")
	q.StatementTimeout = time.Second
	end := ct.Must(d.meanwhile(t.Context(), q, func() error {
		time.Sleep(q.StatementTimeout * 5 / 4)
		return nil
	}))
	ct.Equal(t, "rows", end.GetRows(), int64(beyondBuffers))
}

func TestClassesOfFailuresInMidRead(t *testing.T) {
	d := newDatabase(t, "")
	d.fill("c", 30, 1)
	q := d.Table("c")
	for _, c := range []struct {
		failure []any
		class   fail.Class
		remedy  string
	}{
		{[]any{"closeConnection", true}, fail.Transient, "network"},
		{[]any{"errorCode", 189}, fail.Transient, "has a primary"},
		{[]any{"errorCode", 13435}, fail.Transient, "has a primary"},
		{[]any{"errorCode", 43}, fail.Transient, "page_size"},
		{[]any{"errorCode", 11601}, fail.Permanent, "who killed"},
		{[]any{"errorCode", 2}, fail.Permanent, "server's log"},
	} {
		d.failOnce("getMore", c.failure...)
		_, err := d.meanwhile(t.Context(), q, nil)
		ct.FailsWith(t, err, c.class, c.remedy)
		ct.Equal(t, "rows afterwards", len(d.Rows(q)), 30)
	}
}
