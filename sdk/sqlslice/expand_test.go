package sqlslice

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var (
	standard = Syntax{}
	postgres = Syntax{EStrings: true, DollarQuotes: true, NestedComments: true}
	mysql    = Syntax{Backslashes: true, DoubleQuotedStrings: true, Backticks: true, HashComments: true}
	brackets = Syntax{Brackets: true, NestedComments: true}
	syntaxes = []Syntax{standard, postgres, mysql, brackets}
)

func TestExpand(t *testing.T) {
	for _, c := range []struct {
		syntax           Syntax
		sql, value, want string
	}{
		{standard, `SELECT '${V}'`, `o'k\`, `SELECT 'o''k\'`},
		{standard, `SELECT "a${V}"`, `"`, `SELECT "a"""`},
		{standard, `SELECT '${V}'`, `${V}`, `SELECT '${V}'`},
		{standard, `IN (${V})`, ` 1, -2.5e3,a.b `, `IN (1, -2.5e3,a.b)`},
		{standard, `FROM t_${V}`, `2024`, `FROM t_2024`},
		{standard, `1-${V}`, `-1`, `1- -1`},
		{standard, `WHERE ${V:raw}`, `a = 'b'`, `WHERE a = 'b'`},
		{standard, "1 -- ${NO}'\n/* ${NO}; */", ``, "1 -- ${NO}'\n/* ${NO}; */"},
		{standard, "\uFEFFSELECT ';';\r\n-- end\r\n", ``, "SELECT ';'\r\n-- end\r\n"},
		{postgres, `E'${V}', date'${V}'`, `\'`, `E'\\''', date'\'''`},
		{postgres, "E'a' -- and\n'${V}'", `\'`, "E'a' -- and\n'\\\\'''"},
		{postgres, `$a$${V}$a$, $1`, `'`, `$a$'$a$, $1`},
		{postgres, `$${V}$$`, `x`, `$${V}$$`},
		{postgres, `${V}'\'`, `E`, `E '\'`},
		{postgres, `${V}$$a$$`, `b`, `b $$a$$`},
		{postgres, `/* /* */ ${NO} */ ${V}`, `1`, `/* /* */ ${NO} */ 1`},
		{mysql, "'${V}', \"${V}\", `${V}` # ${NO}", "\\\"`", "'\\\\\"`', \"\\\\\"\"`\", `\\\"``` # ${NO}"},
		{mysql, `1--${V}`, ` -1`, `1---1`},
		{brackets, `[${V}]`, `a]b`, `[a]]b]`},
	} {
		if got, err := c.syntax.Expand(c.sql, map[string]string{"V": c.value}); got != c.want || err != nil {
			t.Errorf("%q with %q: got %q, %v; want %q", c.sql, c.value, got, err, c.want)
		}
	}
}

func TestExpandRefuses(t *testing.T) {
	const meaning = "could change the meaning"
	for _, c := range []struct {
		syntax           Syntax
		sql, value, want string
	}{
		{standard, `id = ${V}`, `1 OR true`, meaning},
		{standard, `id = ${V}`, ``, meaning},
		{standard, `id = ${V}`, "1\n", meaning},
		{standard, `'${OTHER}'`, ``, "${OTHER} in the query is not defined; pass --param OTHER=VALUE"},
		{standard, "SELECT 1;\nSELECT 2", ``, "on line 2 of the query, a second statement"},
		{standard, "SELECT\n\n'a", ``, "on line 3 of the query, a quote or comment is never closed"},
		{standard, `SELECT 1 /* a`, ``, "never closed"},
		{standard, `SELECT 1) UNION (SELECT 2`, ``, "never opened"},
		{postgres, `$$${V}$$`, `$$`, meaning},
		{postgres, `$ab$ $a${V}$ $ab$`, `b`, meaning},
		{mysql, `'\${V}'`, `'`, meaning},
	} {
		if _, err := c.syntax.Expand(c.sql, map[string]string{"V": c.value}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %q: got %v, want %q", c.sql, c.value, err, c.want)
		}
	}
}

// shape is the quotes, comments and punctuation of sql, which no value may change.
func shape(s Syntax, sql string) string {
	var out strings.Builder
	var last token
	for at := 0; at < len(sql); {
		t := s.next(sql, at, last)
		if t.kind != plain {
			out.WriteByte(" cqu"[t.kind])
		} else if strings.Contains("();=*/", sql[at:t.end]) {
			out.WriteString(sql[at:t.end])
		}
		if t.kind != comment && strings.TrimSpace(sql[at:t.end]) != "" {
			last = t
		}
		at = t.end
	}
	return out.String()
}

func keepsShape(t interface{ Fatalf(string, ...any) }, s Syntax, sql, value string) {
	if strings.Contains(sql, ":raw}") {
		return
	}
	got, err := s.Expand(sql, map[string]string{"V": value})
	harmless, harmlessErr := s.Expand(sql, map[string]string{"V": "z"})
	if err == nil && harmlessErr == nil && shape(s, got) != shape(s, harmless) {
		t.Fatalf("%+v: in %q the value %q gives %q", s, sql, value, got)
	}
}

func TestValuesKeepTheShape(t *testing.T) {
	text := func(pieces ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6), func(s []string) string { return strings.Join(s, "") })
	}
	sql := text("${V}", "'${V}'", `"${V}"`, "`${V}`", "[${V}]", "$$${V}$$", "$a$${V}$a$", `'\\${V}'`, "E", " ", "\n", "-", "--", "(", "/**/", "=")
	value := text("'", `"`, `\`, "`", "]", "$", "a", "E", "1", "-", " ", ",", "\n", "/*", ";")
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			keepsShape(t, rapid.SampledFrom(syntaxes).Draw(t, "syntax"), sql.Draw(t, "sql"), value.Draw(t, "value"))
		}
	})
}

func FuzzExpand(f *testing.F) {
	f.Add(`SELECT '${V}', E'\\${V}', "${V}", [${V}] -- '`, `\'"]`)
	f.Add("SELECT $a$${V}$a$, `${V}`, 1-${V} /* ' */;", `-1`)
	f.Fuzz(func(t *testing.T, sql, value string) {
		for _, s := range syntaxes {
			keepsShape(t, s, sql, value)
		}
	})
}
