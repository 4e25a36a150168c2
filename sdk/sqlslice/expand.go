package sqlslice

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/rivet-export/rivet/sdk/fail"
)

// Syntax is what an engine adds to standard strings, quoted names and comments.
type Syntax struct {
	// Backslashes makes \ an escape in every string, and EStrings in E'...' alone.
	Backslashes, EStrings bool
	// DoubleQuotedStrings makes "..." a string instead of a name.
	DoubleQuotedStrings bool
	// DollarQuotes allows $tag$...$tag$ strings.
	DollarQuotes bool
	// Backticks allows `name`, and Brackets [name].
	Backticks, Brackets bool
	// NestedComments lets /* */ nest.
	NestedComments bool
	// HashComments makes # start a comment, and -- start one only before white space.
	HashComments bool
}

var (
	reference = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)(:raw)?\}`)
	dollarTag = regexp.MustCompile(`^\$(?:[\pL_][\pL\pN_]*)?\$`)
	bareValue = regexp.MustCompile(`^ ?` + bareItem + `(?: *, *` + bareItem + `)*$`)
)

const bareItem = `(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[\pL_][\pL\pN_]*(?:\.[\pL_][\pL\pN_]*)*)`

// Expand replaces each ${NAME} in one statement so that its value stays a value, and
// drops the statement's closing semicolon. References in comments are left alone.
func (s Syntax) Expand(sql string, params map[string]string) (string, error) {
	e := expansion{params: params}
	sql = strings.TrimPrefix(sql, "\uFEFF")
	ended, depth := false, 0
	var last token // the latest that is not white space or a comment
	for at := 0; at < len(sql) && e.err == nil; {
		t := s.next(sql, at, last)
		text := sql[at:t.end]
		switch {
		case t.kind == unclosed:
			e.failf(sql, at, "a quote or comment is never closed", "close it")
		case t.kind == comment || strings.TrimSpace(text) == "":
			e.out.WriteString(text)
			at = t.end
			continue
		case text == ";":
			ended = last.end > 0 // T-SQL's ;WITH ends nothing
		case ended:
			e.failf(sql, at, "a second statement begins", "give each export one SELECT")
		case t.kind == quoted:
			if last.reference && last.end == at {
				e.out.WriteByte(' ') // or a value could change the kind of string, as in E'...'
			}
			e.out.WriteString(text[:t.mark] + e.fill(text[t.mark:len(text)-t.mark], t.escape) + text[len(text)-t.mark:])
		case t.reference:
			e.out.WriteString(e.fill(text, func(value string) (string, bool) {
				value = strings.Trim(value, " ")
				if !s.HashComments && strings.HasSuffix(e.out.String(), "-") && strings.HasPrefix(value, "-") {
					value = " " + value // or the two would start a comment
				}
				return value, bareValue.MatchString(value)
			}))
		default:
			// The statement becomes a subquery, which a stray parenthesis would leave.
			if depth += strings.Count(text, "(") - strings.Count(text, ")"); depth < 0 {
				e.failf(sql, at, "a parenthesis closes that was never opened", "remove it")
			}
			e.out.WriteString(text)
		}
		at, last = t.end, t
	}
	return e.out.String(), e.err
}

type expansion struct {
	params map[string]string
	out    strings.Builder
	err    error
}

func (e *expansion) failf(sql string, at int, cause, remedy string) {
	e.err = fail.Permanent.Errorf("on line %d of the query, %s", 1+strings.Count(sql[:at], "\n"), cause).WithRemedy("%s", remedy)
}

func (e *expansion) fill(text string, escape func(string) (string, bool)) string {
	return reference.ReplaceAllStringFunc(text, func(ref string) string {
		m := reference.FindStringSubmatch(ref)
		value, defined := e.params[m[1]]
		if !defined {
			e.err = cmp.Or(e.err, error(fail.Permanent.Errorf("%s in the query is not defined", ref).WithRemedy("pass --param %s=VALUE", m[1])))
		}
		if m[2] != "" {
			return value
		}
		value, ok := escape(value)
		if !ok {
			e.err = cmp.Or(e.err, error(fail.Permanent.Errorf("the value of %s could change the meaning of the query", ref).
				WithRemedy("outside a '...' string it must be a number, an identifier or a list of them; write '%s' for text, or ${%s:raw} for SQL that you trust", ref, m[1])))
		}
		return value
	})
}

type tokenKind int

const (
	plain tokenKind = iota // one byte, or one reference
	comment
	quoted
	unclosed
)

type token struct {
	kind      tokenKind
	end       int
	reference bool
	// The rest is for a quoted token. mark is the length of each of its quotes.
	mark        int
	backslashes bool
	escape      func(string) (string, bool)
}

func (s Syntax) next(sql string, at int, last token) token {
	rest := sql[at:]
	afterWord := func(at int) bool { return at > 0 && isWordByte(sql[at-1]) }
	switch c := rest[0]; {
	case c == '\'':
		// A string that follows an E'...' continues it.
		eString := s.EStrings && (last.backslashes || at > 0 && sql[at-1]|0x20 == 'e' && !afterWord(at-1))
		return quotedToken(sql, at, c, s.Backslashes || eString)
	case c == '"':
		return quotedToken(sql, at, c, s.Backslashes && s.DoubleQuotedStrings)
	case c == '`' && s.Backticks:
		return quotedToken(sql, at, c, false)
	case c == '[' && s.Brackets:
		return quotedToken(sql, at, ']', false)
	case c == '#' && s.HashComments, strings.HasPrefix(rest, "--") && (!s.HashComments || len(rest) == 2 || rest[2] <= ' '):
		line, _, _ := strings.Cut(rest, "\n")
		return token{kind: comment, end: at + len(line)}
	case strings.HasPrefix(rest, "/*"):
		return s.blockComment(sql, at)
	case strings.HasPrefix(rest, "${"):
		// A name is short, which keeps this linear.
		if m := reference.FindStringIndex(rest[:min(len(rest), 256)]); m != nil && m[0] == 0 {
			return token{end: at + m[1], reference: true}
		}
	case c == '$' && s.DollarQuotes && !afterWord(at):
		if tag := dollarTag.FindString(rest); tag != "" {
			body, _, closed := strings.Cut(rest[len(tag):], tag)
			if !closed {
				return token{kind: unclosed, end: len(sql)}
			}
			// Nothing can be escaped here, and a $ could join its neighbours to close the string.
			safe := !strings.Contains(reference.ReplaceAllString(body, ""), "$")
			return token{kind: quoted, end: at + len(body) + 2*len(tag), mark: len(tag), escape: func(v string) (string, bool) {
				return v, safe && !strings.Contains(v, "$")
			}}
		}
	}
	return token{end: at + 1}
}

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func quotedToken(sql string, at int, closing byte, backslashes bool) token {
	for i := at + 1; i < len(sql); i++ {
		switch {
		case backslashes && sql[i] == '\\', sql[i] == closing && i+1 < len(sql) && sql[i+1] == closing:
			i++
		case sql[i] == closing:
			// A backslash just before a reference would undo the escaping.
			safe := !backslashes || !strings.Contains(strings.ReplaceAll(sql[at:i], `\\`, ""), `\${`)
			return token{kind: quoted, end: i + 1, mark: 1, backslashes: backslashes, escape: func(v string) (string, bool) {
				if backslashes {
					v = strings.ReplaceAll(v, `\`, `\\`)
				}
				return strings.ReplaceAll(v, string(closing), string([]byte{closing, closing})), safe
			}}
		}
	}
	return token{kind: unclosed, end: len(sql)}
}

func (s Syntax) blockComment(sql string, at int) token {
	for i, depth := at+2, 1; i+1 < len(sql); i++ {
		switch {
		case sql[i] == '*' && sql[i+1] == '/':
			if i, depth = i+1, depth-1; depth == 0 {
				return token{kind: comment, end: i + 1}
			}
		case s.NestedComments && sql[i] == '/' && sql[i+1] == '*':
			i, depth = i+1, depth+1
		}
	}
	return token{kind: unclosed, end: len(sql)}
}
