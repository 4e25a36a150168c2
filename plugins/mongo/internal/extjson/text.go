package extjson

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// Text is scanned a word of eight bytes at a time.
const ones, tops = 0x0101010101010101, 0x8080808080808080

// escaped sets the top bit of the first control character, quote or backslash in w,
// and of no ASCII byte before it.
func escaped(w uint64) uint64 {
	// XOR with 2 puts the quote next to the control characters, so one subtraction finds both.
	return ((w ^ ones*2) - ones*0x21) | ((w ^ ones*'\\') - ones)
}

// plainPrefix counts the leading bytes that are ASCII and need no escape.
func plainPrefix(b []byte) int {
	n := 0
	for ; n+8 <= len(b); n += 8 {
		w := binary.LittleEndian.Uint64(b[n:])
		if found := (escaped(w) | w) & tops; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(b) && byte(escaped(uint64(b[n])))|b[n] < utf8.RuneSelf {
		n++
	}
	return n
}

func (e *encoder) quote(dst, text []byte) []byte {
	return append(e.escape(append(dst, '"'), text), '"')
}

var shortEscapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't', '\b': 'b', '\f': 'f'}

// separatorLead starts U+2028 and U+2029, which JavaScript once took for line breaks.
const separatorLead = 0xE2

// nextEscape is the first place from i on that may need an escape, or else len(text).
// It adds the bytes that it looked at to seen.
func nextEscape(text []byte, i int, seen uint64) (int, uint64) {
	for ; i+8 <= len(text); i += 8 {
		w := binary.LittleEndian.Uint64(text[i:])
		lead := w ^ ones*separatorLead
		seen |= w
		if found := (escaped(w)&^w | (lead-ones)&^lead) & tops; found != 0 {
			return i + bits.TrailingZeros64(found)/8, seen
		}
	}
	for ; i < len(text); i++ {
		b := text[i]
		if seen |= uint64(b); b < ' ' || b == '"' || b == '\\' || b == separatorLead {
			break
		}
	}
	return i, seen
}

func (e *encoder) escape(dst, text []byte) []byte {
	const hexDigits = "0123456789abcdef"
	copied := 0
	i, seen := nextEscape(text, 0, 0)
	for ; i < len(text); i, seen = nextEscape(text, i+1, seen) {
		r, size := utf8.DecodeRune(text[i:])
		if r >= utf8.RuneSelf && r != '\u2028' && r != '\u2029' {
			continue
		}
		dst, copied = append(dst, text[copied:i]...), i+size
		if r < utf8.RuneSelf && shortEscapes[r] != 0 {
			dst = append(dst, '\\', shortEscapes[r])
		} else {
			dst = append(dst, '\\', 'u', hexDigits[r>>12], hexDigits[r>>8&15], hexDigits[r>>4&15], hexDigits[r&15])
		}
	}
	if seen&tops != 0 && !utf8.Valid(text) {
		e.flaws |= InvalidUTF8
	}
	return append(dst, text[copied:]...)
}
