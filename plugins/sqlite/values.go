package main

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/sqlsource"
)

// appender appends to field i. Any column can hold an integer, a real, text or a blob,
// and one that is not of its declared sort is unfit unless the user overrode the type.
func appender(out *sdk.Writer, i int) sqlsource.Appender {
	v, declared := out.Vectors()[i], out.Described(i).Type
	kind, overridden := v.Type.Kind, v.Type != declared
	takesNumbers := kind != column.Binary || overridden
	takesText := !kind.IsNumber() || overridden
	takesBlobs := (kind.IsBytes() || kind == column.UUID) && (declared.Kind.IsBytes() || declared.Kind == column.UUID)
	micros := kind == column.Time || kind.IsTimestamp() && !kind.IsNanos()
	var text []byte
	return func(value any) {
		switch x := value.(type) {
		case int64:
			if !takesNumbers {
				out.Unfit(i, v, strconv.AppendInt(text[:0], x, 10))
				return
			}
			if kind == column.Int64 {
				v.Append64(uint64(x))
				return
			}
		case float64:
			if kind.IsBytes() {
				if text = appendReal(text[:0], x); takesNumbers {
					out.Text(i, v, text)
				} else {
					out.Unfit(i, v, text)
				}
				return
			}
		case string:
			if !takesText || micros && finerThanMicros(x) {
				out.Unfit(i, v, []byte(x))
				return
			}
		case []byte:
			if !takesBlobs {
				// Only a text override holds this spelling.
				out.Text(i, v, []byte(blobLiteral(x)))
				return
			}
			if kind == column.UUID && len(x) == 16 {
				value = [16]byte(x)
			}
		}
		out.Value(i, value)
	}
}

func blobLiteral(blob []byte) string { return "x'" + hex.EncodeToString(blob) + "'" }

func finerThanMicros(text string) bool {
	_, fraction, _ := strings.Cut(text, ".")
	digits := fraction[:len(fraction)-len(strings.TrimLeft(fraction, "0123456789"))]
	return len(strings.TrimRight(digits, "0")) > 6
}

// appendReal spells x with the fewest digits that give it back, and never as an integer.
func appendReal(dst []byte, x float64) []byte {
	if size := math.Abs(x); size != 0 && (size < 1e-6 || size >= 1e21) {
		return bytes.TrimPrefix(strconv.AppendFloat(dst, x, 'e', -1, 64), []byte("+"))
	}
	if dst = strconv.AppendFloat(dst, x, 'f', -1, 64); x == math.Trunc(x) {
		dst = append(dst, ".0"...)
	}
	return dst
}
