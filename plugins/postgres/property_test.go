package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The server's own text is the oracle for what the binary decoders make of random values.

func digits(t *rapid.T, most int) string {
	return rapid.StringOfN(rapid.SampledFrom([]rune("000199357")), 0, most, -1).Draw(t, "digits")
}

func TestAnyDecimalIsExact(t *testing.T) {
	d := newDatabase(t, newServer, "")
	rapid.Check(t, func(t *rapid.T) {
		precision := rapid.IntRange(1, 76).Draw(t, "precision")
		scale := rapid.IntRange(0, precision).Draw(t, "scale")
		var values []string
		for range 20 {
			values = append(values, rapid.SampledFrom([]string{"0", "-0"}).Draw(t, "sign")+digits(t, precision-scale)+"."+digits(t, scale))
		}
		sql := fmt.Sprintf("SELECT v::numeric(%d,%d) FROM unnest('{%s}'::text[]) v", precision, scale, strings.Join(values, ","))
		if got, want := d.Rows(d.Query(sql)), d.exec(sql); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestAnyIntervalReadsBack(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec("SET intervalstyle = postgres")
	rapid.Check(t, func(t *rapid.T) {
		value := fmt.Sprintf("'%+d months %+d days %+d microseconds'::interval",
			rapid.Int32().Draw(t, "months"), rapid.Int32().Draw(t, "days"), rapid.Int64Range(-1<<62, 1<<62).Draw(t, "micros"))
		iso := d.Rows(d.Query("SELECT " + value))[0]
		if got, want := d.exec("SELECT '"+iso+"'::interval"), d.exec("SELECT "+value); got[0] != want[0] {
			t.Fatalf("%s is %s, want %s", iso, got, want)
		}
	})
}

func TestAnyTextArrayParsesAsItsBinaryDecodes(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec("CREATE EXTENSION citext") // which is read as text
	pieces := rapid.SampledFrom([]string{"NULL", "null", `\`, `"`, ",", ";", "{", "}", "[", "=", " ", "\n", "é"})
	rapid.Check(t, func(t *rapid.T) {
		var elems []string
		for _, elem := range rapid.SliceOfN(rapid.Ptr(rapid.SliceOfN(pieces, 0, 4), true), 0, 6).Draw(t, "elems") {
			if elems = append(elems, "NULL"); elem != nil {
				elems[len(elems)-1] = literal(strings.Join(*elem, ""))
			}
		}
		sql := "SELECT ARRAY[" + strings.Join(elems, ",") + "]::"
		if got, want := d.Rows(d.Query(sql+"citext[]")), d.Rows(d.Query(sql+"text[]")); got[0] != want[0] {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
