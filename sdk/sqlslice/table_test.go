package sqlslice

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/sdk/fail"
)

// catalog looks for an unqualified name in the namespace public.
func catalog(tables ...Table) func(namespace, name Name) ([]Table, error) {
	return func(namespace, _ Name) (visible []Table, _ error) {
		for _, t := range tables {
			if namespace.Text != "" || t.Namespace == "public" {
				visible = append(visible, t)
			}
		}
		return visible, nil
	}
}

func TestResolveTable(t *testing.T) {
	list := catalog(Table{"public", "Orders"}, Table{"sales", "orders"}, Table{"public", "a.b"}, Table{"public", `say "hi"`},
		Table{"public", "twin"}, Table{"public", "Twin"}, Table{"public", "x.y.z"})
	for written, want := range map[string]string{
		`orders`:           `"public"."Orders"`,
		`SALES.Orders`:     `"sales"."orders"`,
		`"sales"."orders"`: `"sales"."orders"`,
		`a.b`:              `"public"."a.b"`,
		`public."a.b"`:     `"public"."a.b"`,
		`x.y.z`:            `"public"."x.y.z"`,
		`say "hi"`:         `"public"."say ""hi"""`,
		`"Twin"`:           `"public"."Twin"`,
		`twin`:             "RIVET_SOURCE_TABLE_AMBIGUOUS",
		`"orders"`:         "RIVET_SOURCE_TABLE_NOT_FOUND",
		`orders; --`:       "RIVET_SOURCE_TABLE_NOT_FOUND",
		``:                 "RIVET_SOURCE_TABLE_NOT_FOUND",
	} {
		table, err := ResolveTable(written, list)
		if table.String() != want && fail.CodeOf(err) != want {
			t.Errorf("%s: got %s, %v; want %s", written, table, err, want)
		}
	}
}

func TestResolveTablePassesOnAnError(t *testing.T) {
	lost := errors.New("connection lost")
	if _, err := ResolveTable("t", func(_, _ Name) ([]Table, error) { return nil, lost }); !errors.Is(err, lost) {
		t.Errorf("got %v", err)
	}
}

func TestAQuotedNameResolvesToItself(t *testing.T) {
	name := rapid.StringOfN(rapid.RuneFrom([]rune("aA.\" \né")), 1, 5, -1)
	table := rapid.Custom(func(t *rapid.T) Table { return Table{name.Draw(t, "namespace"), name.Draw(t, "name")} })
	rapid.Check(t, func(t *rapid.T) {
		tables := rapid.SliceOfNDistinct(table, 1, 8, rapid.ID).Draw(t, "tables")
		if got, err := ResolveTable(tables[0].String(), catalog(tables...)); got != tables[0] {
			t.Fatalf("%s resolved to %s, %v", tables[0], got, err)
		}
	})
}
