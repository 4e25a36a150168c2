package extjson

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

const ones = 0x0101010101010101

// attention sets the top bit of a word's first byte that is not plain, and of none before it.
func attention(w uint64) uint64 {
	// XOR with 2 puts the quote next to the control characters, so one subtraction finds both.
	return (w | (w ^ ones*2 - ones*0x21) | (w ^ ones*'\\' - ones)) & (ones * 0x80)
}

// plainPrefix counts the leading bytes that are ASCII and need no escape.
func plainPrefix(b []byte) int {
	n := 0
	for ; n+8 <= len(b); n += 8 {
		if found := attention(binary.LittleEndian.Uint64(b[n:])); found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(b) && byte(attention(uint64(b[n]))) == 0 {
		n++
	}
	return n
}

func (e *encoder) quote(dst, text []byte) []byte {
	return append(e.escape(append(dst, '"'), text), '"')
}

var shortEscapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't', '\b': 'b', '\f': 'f'}

func (e *encoder) escape(dst, text []byte) []byte {
	const hexDigits = "0123456789abcdef"
	copied := 0
	for i := 0; i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			if r, size = utf8.DecodeRune(text[i:]); size == 1 {
				e.flaws |= InvalidUTF8
			}
			// JavaScript took these two for line breaks.
			if r != '\u2028' && r != '\u2029' {
				i += size
				continue
			}
		} else if r >= ' ' && shortEscapes[r] == 0 {
			i += plainPrefix(text[i:])
			continue
		}
		dst = append(dst, text[copied:i]...)
		if r < utf8.RuneSelf && shortEscapes[r] != 0 {
			dst = append(dst, '\\', shortEscapes[r])
		} else {
			dst = append(dst, '\\', 'u', hexDigits[r>>12], hexDigits[r>>8&15], hexDigits[r>>4&15], hexDigits[r&15])
		}
		i += size
		copied = i
	}
	return append(dst, text[copied:]...)
}
