package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rivet-export/rivet/plugins/mssql/internal/tdstest"
	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

func numbered(rows int) definition {
	d := definition{name: "items", columns: []string{"id int", "name varchar(20)", "version timestamp NOT NULL"}}
	for i := 1; i <= rows; i++ {
		d.rows = append(d.rows, item(i, i))
	}
	return d
}

func item(id, version int) []any {
	return []any{fmt.Sprint(id), fmt.Sprint("item-", id), fmt.Sprintf("0x%016X", version)}
}

func TestTableNamesAndKeys(t *testing.T) {
	odd := definition{name: "Order] Lines", columns: []string{"id int", "a]b int NOT NULL", "code int", "any sql_variant NOT NULL"}}.table()
	odd.Schema, odd.Keys = "sales", [][]string{{"id", "a]b"}, {"code"}, {"any"}, {"hidden"}, {"a]b"}}
	s := start(t, tdstest.Script{Tables: []tdstest.Table{odd}}, numbered(16))
	for _, name := range []string{"SALES.order] lines", "[sales].[Order]] Lines]", `sales."Order] Lines"`} {
		q := s.Described(sdk.Query{Table: name})
		if ct.Must(s.read(q, client.ReadOptions{})); fmt.Sprint(q.Schema.Keys) != "[[id a]b] [a]b]]" {
			t.Errorf("%s has the keys %q", name, q.Schema.Keys)
		}
	}
	if schema := s.Described(sdk.Query{Table: "Items"}).Schema; schema.Table != "items" || schema.Rows != 16 || schema.RowBytes != 1024 {
		t.Errorf("got %+v", schema)
	}
	_, err := s.Describe(t.Context(), sdk.Query{Table: "Order] Lines"})
	ct.FailsWith(t, err, fail.Permanent, "there is no table or view")
}

func TestQueries(t *testing.T) {
	s := start(t, tdstest.Script{}, numbered(5))
	id := sdk.Key{Columns: []string{"id"}}
	for _, sql := range []string{
		"\uFEFFSELECT id FROM items WHERE id > ${LOW} -- the rest\r\n;\r\n",
		"/* ( */ ;WITH a AS (SELECT * FROM items WHERE name > '${NAME}'), b AS (SELECT id FROM a WHERE id > 2) SELECT id FROM b",
		"SELECT id FROM items ORDER BY id OFFSET 2 ROWS FETCH NEXT 9 ROWS ONLY",
	} {
		q := s.Described(sdk.Query{SQL: sql, Params: map[string]string{"LOW": "2", "NAME": "it's"}})
		key := ct.Must(s.Seek(t.Context(), q.Within(sdk.Range{Key: id}), 1, false))
		rows := ct.Must(s.read(q.Within(sdk.Range{Key: id, Upper: &sdk.Bound{Values: key, Inclusive: true}}), client.ReadOptions{Count: true}))
		if fmt.Sprint(rows) != "[3 4]" {
			t.Errorf("%q gave %q", sql, rows)
		}
	}
	for sql, phrase := range map[string]string{
		"SELECT id FROM items ORDER BY id":        "remove the ORDER BY",
		"SELECT COUNT_BIG(*) FROM items":          "a name of its own",
		"SELECT id, id FROM items":                "a name of its own",
		"SELECT id FROM nothing":                  "Invalid object name",
		"SELECT nothing FROM items":               "Invalid column name",
		"SELECT id FROM items; DELETE FROM items": "a second statement",
	} {
		_, err := s.Describe(t.Context(), sdk.Query{SQL: sql})
		ct.FailsWith(t, err, fail.Permanent, phrase)
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	for _, c := range []struct {
		native         string
		value          any
		override       column.Kind
		mended, nearby string
	}{
		{"time(7)", "23:59:59.9999999", column.Text, "23:59:59.9999999", "23:59:59.999999"},
		{"datetime2(7)", "9999-12-31T23:59:59.9999999", column.Timestamp, "9999-12-31T23:59:59.999999", "2262-04-11T23:47:16.854775807"},
		{"datetimeoffset(7)", "0001-01-01T00:00:00Z", column.TimestampTZ, "0001-01-01T00:00:00.000000Z", "1677-09-21T00:12:43.145224193Z"},
		{"nvarchar(9)", []uint16{'a', 0xD83D}, column.Binary, "61eda0bd", "a\uFFFD"},
	} {
		s := start(t, tdstest.Script{}, definition{"odd", []string{"id int", "x " + c.native}, [][]any{{"7", c.value}}})
		q := s.Described(sdk.Query{Table: "odd"})
		_, err := s.read(q, client.ReadOptions{})
		ct.FailsWith(t, err, fail.Refused, `column "x" of the row with id = "7"`)
		for want, o := range map[string]client.ReadOptions{
			"7|" + ct.Null:  {OnUnfit: pluginv1.Unfit_UNFIT_NULL},
			"7|" + c.nearby: {OnUnfit: pluginv1.Unfit_UNFIT_CLAMP},
			c.mended:        {Fields: []sdk.Column{sdk.Of("x", c.override)}},
		} {
			if got := ct.Must(s.read(q, o)); got[0] != want {
				t.Errorf("a %s gave %q, want %q", c.native, got, want)
			}
		}
	}
}

func TestOverrides(t *testing.T) {
	const id = "00112233-4455-6677-8899-aabbccddeeff"
	s := start(t, tdstest.Script{}, definition{
		"odd", []string{"a timestamp", "b uniqueidentifier", "c nvarchar(max)", "d char(36)", "e money", "f real", "g geometry"},
		[][]any{{"0x00000000000007E3", id, `{"a":1}`, id, "12.5", "0.1", []byte{0xE6, 0x10}}},
	})
	got := ct.Must(s.read(s.Described(sdk.Query{Table: "odd"}), client.ReadOptions{Fields: []sdk.Column{
		sdk.Of("a", column.Binary), sdk.Of("b", column.Binary), sdk.Of("c", column.JSON), sdk.Of("d", column.UUID),
		sdk.Decimal("e", 5, 2), sdk.Float64("f"), sdk.Of("g", column.Binary),
	}}))
	if want := `00000000000007e3|00112233445566778899aabbccddeeff|{"a":1}|` + id + "|12.50|0.10000000149011612|e610"; got[0] != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAColumnThatWasWidenedIsDrift(t *testing.T) {
	s := start(t, tdstest.Script{}, numbered(1))
	q := s.Described(sdk.Query{Table: "items"})
	for native, class := range map[string]fail.Class{"varchar(40)": 0, "varchar(max)": fail.Drift} {
		wider := numbered(1)
		wider.columns[1] = "name " + native
		s.Edit(func(script *tdstest.Script) { script.Tables[0] = wider.table() })
		if _, err := s.read(q, client.ReadOptions{}); fail.ClassOf(err) != class {
			t.Errorf("a change to %s gave %v", native, err)
		}
	}
}

func TestErrorsInTheMiddleOfARead(t *testing.T) {
	s := start(t, tdstest.Script{}, numbered(10))
	all := s.Described(sdk.Query{Table: "items"})
	// With a bound, the statement goes as a procedure call, whose errors end differently.
	bounded := all.Within(sdk.Range{Key: sdk.Key{Columns: []string{"id"}}, Lower: &sdk.Bound{Values: []string{"0"}}})
	for number, class := range map[int]fail.Class{
		1205: fail.Transient, 1222: fail.Transient, 40501: fail.Transient, 40613: fail.Transient, 10928: fail.Transient,
		229: fail.Permanent, 208: fail.Permanent, 3952: fail.Permanent, 8134: fail.Permanent,
	} {
		for _, q := range []sdk.Query{all, bounded} {
			s.failWith(func(r tdstest.Request) *tdstest.Fault {
				return map[bool]*tdstest.Fault{true: {Error: &tdstest.Error{Number: number, Message: "No."}, Rows: 4}}[readsRows(r)]
			})
			_, err := s.read(q, client.ReadOptions{})
			ct.FailsWith(t, err, class, fmt.Sprintf("SQL Server said: No. (%d); ", number))
		}
	}
	if s.failWith(nil); len(ct.Must(s.read(all, client.ReadOptions{}))) != 10 {
		t.Error("a later read lost rows")
	}
}

func TestAReplyCutAnywhereIsTransient(t *testing.T) {
	d := definition{name: "notes", columns: []string{"id int", "note nvarchar(max)"}}
	for i := range 12 {
		d.rows = append(d.rows, []any{fmt.Sprint(i), strings.Repeat("x", 13*i)})
	}
	s := &subject{Server: tdstest.Start(t, tdstest.Script{Tables: []tdstest.Table{d.table()}}), Subject: launch(t)}
	ct.Must(s.Open(t.Context(), &pluginv1.Connection{Url: urlOf(s.Address).String() + "?packet+size=512"}, nil, nil))
	q := s.Described(sdk.Query{Table: "notes"})
	cuts := []int{512, 1024, 1536}
	for bytes := 1; bytes < 1900; bytes += 37 {
		cuts = append(cuts, bytes)
	}
	for _, bytes := range cuts {
		s.failWith(func(r tdstest.Request) *tdstest.Fault {
			return map[bool]*tdstest.Fault{true: {Bytes: bytes}}[readsRows(r)]
		})
		_, err := s.read(q, client.ReadOptions{})
		ct.FailsWith(t, err, fail.Transient, "the connection to SQL Server was lost")
	}
}

func TestATimeoutSendsAnAttention(t *testing.T) {
	s := start(t, tdstest.Script{Tables: []tdstest.Table{generated("slow", "int", func(ctx context.Context, _ func([]any) bool) { <-ctx.Done() })}})
	q := s.Described(sdk.Query{Table: "slow"})
	q.StatementTimeout = 50 * time.Millisecond
	if _, err := s.Count(t.Context(), q); fail.CodeOf(err) != "RIVET_SOURCE_STATEMENT_TIMEOUT" || s.Attentions() != 1 {
		t.Errorf("got %v after %d attentions", err, s.Attentions())
	}
}

func TestWaitingForTheHostIsNoTimeout(t *testing.T) {
	rows := slices.Repeat([][]any{{make([]byte, 8000)}}, 5000)
	s := start(t, tdstest.Script{Tables: []tdstest.Table{{Name: "wide", Columns: []tdstest.Column{{Name: "x", Type: "varbinary(8000)"}}, Rows: rows}}})
	q := s.Described(sdk.Query{Table: "wide"})
	q.StatementTimeout = time.Second
	pause := 1500 * time.Millisecond
	end, err := s.Read(t.Context(), q, client.ReadOptions{Fields: q.Schema.Columns, Fetch: &pluginv1.Fetch{MaxRows: 10}}, func(column.Batch) error {
		time.Sleep(pause)
		pause = 0
		return nil
	})
	if err != nil || end.GetRows() != int64(len(rows)) {
		t.Errorf("read %d rows: %v", end.GetRows(), err)
	}
}
