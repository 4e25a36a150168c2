package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/plugins/mssql/internal/tdstest"
	"github.com/rivet-export/rivet/sdk"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
)

func keyOf(name string) sdk.Key { return sdk.Key{Columns: []string{name}} }

// The host computes bounds that lie between a type's values, or outside its range.
func TestAnyInstantIsAnExactBound(t *testing.T) {
	stored := map[string][]string{
		"datetime": {
			"1753-01-01T00:00:00", "1753-01-01T00:00:00.003", "2024-02-29T23:59:59.993", "2024-02-29T23:59:59.997", "2024-03-01T00:00:00", "9999-12-31T23:59:59.997",
		},
		"smalldatetime": {"1900-01-01T00:00:00", "2024-02-29T23:59:00", "2024-03-01T00:00:00", "2079-06-06T23:59:00"},
		"datetime2(3)":  {"0001-01-01T00:00:00", "2024-02-29T23:59:59.999", "2024-03-01T00:00:00", "9999-12-31T23:59:59.999"},
		"datetime2(7)":  {"0001-01-01T00:00:00", "2024-02-29T23:59:59.9999999", "2024-03-01T00:00:00", "9999-12-31T23:59:59.9999999"},
		"date":          {"0001-01-01", "2024-02-29", "2024-03-01", "9999-12-31"},
	}
	for native, values := range stored {
		d := definition{name: "times", columns: []string{"at " + native}}
		for _, value := range values {
			d.rows = append(d.rows, []any{value})
		}
		s, rows := start(t, tdstest.Script{}, d), d.table().Rows
		q := s.Described(sdk.Query{Table: d.name})
		rapid.Check(t, func(r *rapid.T) {
			unit := rapid.SampledFrom([]time.Duration{50, 500 * time.Microsecond, 20 * time.Second, 12 * time.Hour}).Draw(r, "unit")
			at := rapid.SampledFrom(rows).Draw(r, "near")[0].(time.Time).Add(unit * time.Duration(rapid.IntRange(-8, 8).Draw(r, "steps")))
			bound := &sdk.Bound{Values: []string{at.Format(time.RFC3339Nano)}, Inclusive: rapid.Bool().Draw(r, "inclusive")}
			for side, within := range map[int]sdk.Range{1: {Key: keyOf("at"), Lower: bound}, -1: {Key: keyOf("at"), Upper: bound}} {
				var want int64
				for _, row := range rows {
					if c := row[0].(time.Time).Compare(at); c == side || c == 0 && bound.Inclusive {
						want++
					}
				}
				if got := ct.Must(s.Count(t.Context(), q.Within(within))); got != want {
					r.Fatalf("%d %s values are on side %d of %+v, want %d", got, native, side, bound, want)
				}
			}
		})
	}
}

func TestNumericBoundsMayExceedTheirColumn(t *testing.T) {
	s := start(t, tdstest.Script{}, definition{"small", []string{"a tinyint", "b smallmoney"}, [][]any{{"0", "-214748.3648"}}})
	for name, value := range map[string]string{"a": "-10000", "b": "-224748.3648"} {
		q := s.Described(sdk.Query{Table: "small"}).Within(sdk.Range{Key: keyOf(name), Lower: &sdk.Bound{Values: []string{value}}})
		if n := ct.Must(s.Count(t.Context(), q)); n != 1 {
			t.Errorf("%d rows have %s above %s", n, name, value)
		}
	}
}

func TestGUIDsAreInTheServersOrder(t *testing.T) {
	ordered := []string{
		"01000000-0000-0000-0000-000000000000", "00000001-0000-0000-0000-000000000000", "00000000-0000-0000-0100-000000000000",
		"ffffffff-0000-0000-0000-000000000001", "00000000-0000-0000-0000-010000000000",
	}
	d := definition{name: "ids", columns: []string{"id uniqueidentifier"}}
	for _, id := range ordered {
		d.rows = append([][]any{{id}}, d.rows...)
	}
	s := start(t, tdstest.Script{}, d)
	q, after := s.Described(sdk.Query{Table: d.name}), (*sdk.Bound)(nil)
	for _, want := range ordered {
		after = &sdk.Bound{Values: ct.Must(s.Seek(t.Context(), q.Within(sdk.Range{Key: keyOf("id"), Lower: after}), 0, false))}
		if fmt.Sprint(after.Values) != "["+want+"]" {
			t.Fatalf("the next key is %q, want %s", after.Values, want)
		}
	}
}

func TestACoalescedKeyHasItsWidestType(t *testing.T) {
	s := start(t, tdstest.Script{}, definition{"mixed", []string{"id int", "old datetime", "new datetime2(7)"}, [][]any{
		{"1", "2024-01-01T00:00:00.003", nil}, {"2", nil, "2024-01-01T00:00:00.0034"}, {"3", "2024-01-01T00:00:00.007", nil},
	}})
	q, r := s.Described(sdk.Query{Table: "mixed"}), sdk.Range{Key: sdk.Key{Columns: []string{"old", "new"}, Coalesce: true}}
	for _, want := range []string{"[2024-01-01T00:00:00.0033333]", "[2024-01-01T00:00:00.0034]", "[2024-01-01T00:00:00.0066667]", "[]"} {
		r.Lower = &sdk.Bound{Values: ct.Must(s.Seek(t.Context(), q.Within(r), 0, false))}
		if got := fmt.Sprint(r.Lower.Values); got != want {
			t.Fatalf("the next key is %s, want %s", got, want)
		}
	}
}

func TestAVarcharBoundTakesItsColumnsCollation(t *testing.T) {
	key := sdk.Text("name")
	key.Native = "varchar(9) COLLATE Cyrillic_General_CI_AS"
	if placeholder, arg, _ := bind(1, key, "я"); !strings.HasSuffix(placeholder, "COLLATE Cyrillic_General_CI_AS AS varchar(8000))") || arg != "я" {
		t.Errorf("bound %v as %s", arg, placeholder)
	}
}

func TestKeysThatCannotBeUsed(t *testing.T) {
	s := start(t, tdstest.Script{}, definition{"odd", []string{"id int", "doc xml", "half nvarchar(1)"}, [][]any{{"1", "<a/>", []uint16{0xD83D}}}})
	q := s.Described(sdk.Query{Table: "odd"})
	for phrase, r := range map[string]sdk.Range{
		"cannot be a key":       {Key: keyOf("doc")},
		"half a surrogate pair": {Key: keyOf("half")},
		"is not a value of":     {Key: keyOf("id"), Lower: &sdk.Bound{Values: []string{"1; --"}}},
	} {
		_, err := s.Seek(t.Context(), q.Within(r), 0, false)
		ct.FailsWith(t, err, fail.Permanent, phrase)
	}
}
