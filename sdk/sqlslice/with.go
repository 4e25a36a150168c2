package sqlslice

import "strings"

// cutWith parts a leading WITH clause from the rest of sql. The clause ends at the first
// outer parenthesis that neither AS nor a comma follows, so it holds no statement of its own.
func (s Syntax) cutWith(sql string) (with, rest string) {
	var last token
	depth, closedAt := 0, 0
	for at := 0; at < len(sql); {
		t := s.next(sql, at, last)
		text := sql[at:t.end]
		switch {
		case t.kind == comment || strings.TrimSpace(text) == "":
			at = t.end
			continue
		case last.end == 0 && !startsWithWord(sql[at:], "WITH"):
			return "", sql
		case closedAt > 0 && text != "," && !startsWithWord(sql[at:], "AS"):
			return sql[:closedAt] + " ", sql[closedAt:]
		}
		if closedAt = 0; text == "(" {
			depth++
		} else if text == ")" {
			if depth--; depth == 0 {
				closedAt = t.end
			}
		}
		at, last = t.end, t
	}
	return "", sql
}

func startsWithWord(sql, word string) bool {
	return len(sql) > len(word) && strings.EqualFold(sql[:len(word)], word) && !isWordByte(sql[len(word)])
}
