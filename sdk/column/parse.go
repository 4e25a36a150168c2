package column

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// AppendText appends the value that text spells. If the type cannot hold that
// value it appends nothing and returns false. Only two things are rounded: a
// float, and the digits of a second that are finer than a timestamp's unit.
// Binary takes the bytes as they are.
func (v *Vector) AppendText(text []byte) bool { return v.parse(text, false) }

// AppendNearest appends the closest value to text that the type holds. If there
// is none, as for NaN, it appends nothing and returns false.
func (v *Vector) AppendNearest(text []byte) bool { return v.parse(text, true) }

func (v *Vector) parse(text []byte, nearest bool) bool {
	switch kind := v.Type.Kind; {
	case kind == Bool:
		return v.parseBool(text, nearest)
	case kind.IsFloat():
		return v.parseFloat(text, nearest)
	case kind.IsNumber():
		return v.parseExact(text, nearest)
	case kind == Time:
		return v.parseTime(text, nearest)
	case kind.IsDated():
		return v.parseDated(text, nearest)
	case kind == UUID:
		return v.parseUUID(text)
	case kind == List, kind == JSON && !json.Valid(text):
		return false
	case kind != Binary && !utf8.Valid(text):
		if !nearest {
			return false
		}
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	v.AppendBytes(text)
	return true
}

func (v *Vector) parseBool(text []byte, nearest bool) bool {
	if b, err := strconv.ParseBool(string(text)); err == nil {
		v.AppendBool(b)
		return true
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(f) || !nearest {
		return false
	}
	v.AppendBool(f >= 0.5 || f < 0)
	return true
}

func (v *Vector) parseFloat(text []byte, nearest bool) bool {
	bitSize, largest := 64, math.MaxFloat64
	if v.Type.Kind == Float32 {
		bitSize, largest = 32, math.MaxFloat32
	}
	if bytes.ContainsAny(text, "xX_") {
		return false // Go's own spellings
	}
	f, err := strconv.ParseFloat(string(text), bitSize)
	switch {
	case err != nil && nearest && math.IsInf(f, 0):
		f = math.Copysign(largest, f)
	case err != nil:
		return false
	case f == 0 && !nearest:
		if n, ok := scanNumber(text); ok && !n.isZero() {
			return false // too small to tell from zero
		}
	}
	if bitSize == 32 {
		v.Append32(math.Float32bits(float32(f)))
	} else {
		v.Append64(math.Float64bits(f))
	}
	return true
}

func (v *Vector) parseUUID(text []byte) bool {
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return false
	}
	var id [16]byte
	n, err := hex.Decode(id[:], bytes.ReplaceAll(text, []byte("-"), nil))
	if err != nil || n != len(id) {
		return false
	}
	v.AppendFixed(id[:])
	return true
}

// infinitySign is 1 or -1 if text spells an infinity, else 0.
func infinitySign(text []byte) int {
	if len(text) > len("+infinity") {
		return 0
	}
	switch strings.ToLower(string(text)) {
	case "inf", "+inf", "infinity", "+infinity":
		return 1
	case "-inf", "-infinity":
		return -1
	}
	return 0
}
