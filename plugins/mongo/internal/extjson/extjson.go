// Package extjson turns BSON into Extended JSON v2, spelled as the Go driver spells it,
// without allocating.
package extjson

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// MaxDepth is the deepest nesting of documents and arrays. A server's own limit is 200.
const MaxDepth = 256

// The reasons why a value has no JSON.
var (
	ErrMalformed = errors.New("its BSON is malformed")
	ErrTooDeep   = fmt.Errorf("it is nested more than %d levels deep", MaxDepth)
)

// Flaws are the ways in which a reader of the JSON would not get the stored value back.
type Flaws uint8

const (
	// InvalidUTF8 is text that is not Unicode. Its bytes are written as they are.
	InvalidUTF8 Flaws = 1 << iota
	// Misread is valid JSON that an Extended JSON parser takes for another value, such
	// as a stored field named $oid.
	Misread
)

// Append appends the JSON of one value, whose type is t and whose BSON starts data.
func Append(dst []byte, t bson.Type, data []byte, canonical bool) ([]byte, Flaws, error) {
	e := encoder{canonical: canonical}
	out, _ := e.value(dst, t, data)
	if e.err != nil {
		return dst, 0, e.err
	}
	return out, e.flaws, nil
}

// encoder's methods append the value that starts b, and return the bytes after it.
// Those are nil once err is set.
type encoder struct {
	canonical bool
	depth     int
	flaws     Flaws
	err       error
}

func (e *encoder) fail(dst []byte, err error) (out, rest []byte) {
	if e.err == nil {
		e.err = err
	}
	return dst, nil
}

func length(b []byte) int { return int(int32(binary.LittleEndian.Uint32(b))) }

// leastSize is the size of a type's shortest value.
var leastSize = [256]uint8{
	bson.TypeDouble: 8, bson.TypeEmbeddedDocument: 5, bson.TypeArray: 5, bson.TypeBinary: 5, bson.TypeObjectID: 12,
	bson.TypeBoolean: 1, bson.TypeDateTime: 8, bson.TypeCodeWithScope: 14, bson.TypeInt32: 4, bson.TypeTimestamp: 8,
	bson.TypeInt64: 8, bson.TypeDecimal128: 16,
}

func (e *encoder) value(dst []byte, t bson.Type, b []byte) (out, rest []byte) {
	if len(b) < int(leastSize[t]) {
		return e.fail(dst, ErrMalformed)
	}
	switch t {
	case bson.TypeString:
		return e.string(dst, b)
	case bson.TypeInt32:
		return e.integer(dst, `{"$numberInt":"`, int64(length(b))), b[4:]
	case bson.TypeInt64:
		return e.integer(dst, `{"$numberLong":"`, int64(binary.LittleEndian.Uint64(b))), b[8:]
	case bson.TypeDouble:
		return e.double(dst, math.Float64frombits(binary.LittleEndian.Uint64(b))), b[8:]
	case bson.TypeDateTime:
		return e.date(dst, int64(binary.LittleEndian.Uint64(b))), b[8:]
	case bson.TypeDecimal128:
		dst = e.decimal(append(dst, `{"$numberDecimal":"`...), binary.LittleEndian.Uint64(b[8:]), binary.LittleEndian.Uint64(b))
		return append(dst, `"}`...), b[16:]
	case bson.TypeObjectID:
		return appendObjectID(dst, b), b[12:]
	case bson.TypeBoolean:
		if b[0] > 1 {
			return e.fail(dst, ErrMalformed)
		}
		return strconv.AppendBool(dst, b[0] == 1), b[1:]
	case bson.TypeNull:
		return append(dst, "null"...), b
	case bson.TypeEmbeddedDocument:
		return e.container(dst, b, '{', '}')
	case bson.TypeArray:
		return e.container(dst, b, '[', ']')
	case bson.TypeBinary:
		return e.binary(dst, b)
	default:
		return e.rare(dst, t, b)
	}
}

func (e *encoder) container(dst, b []byte, opening, closing byte) (out, rest []byte) {
	size := length(b)
	if size < 5 || size > len(b) || b[size-1] != 0 {
		return e.fail(dst, ErrMalformed)
	}
	if e.depth++; e.depth > MaxDepth {
		return e.fail(dst, ErrTooDeep)
	}
	b, rest = b[4:size-1], b[size:]
	if len(b) == 0 {
		dst = append(dst, opening)
	}
	for separator := opening; len(b) > 0; separator = ',' {
		t := bson.Type(b[0])
		b = b[1:]
		switch n := plainPrefix(b); {
		case n == len(b):
			return e.fail(dst, ErrMalformed)
		case b[n] != 0 || b[0] == '$':
			dst, b = e.unusualKey(append(dst, separator), b, opening == '{')
		case opening == '{':
			dst, b = append(append(append(dst, separator, '"'), b[:n]...), '"', ':'), b[n+1:]
		default:
			dst, b = append(dst, separator), b[n+1:]
		}
		dst, b = e.value(dst, t, b)
	}
	e.depth--
	if e.err != nil {
		return dst, nil
	}
	return append(dst, closing), rest
}

func (e *encoder) unusualKey(dst, b []byte, wanted bool) (out, rest []byte) {
	key, rest, ok := bytes.Cut(b, []byte{0})
	if !ok {
		return e.fail(dst, ErrMalformed)
	}
	if !wanted {
		return dst, rest
	}
	switch string(key) {
	case "$oid", "$symbol", "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal", "$binary", "$uuid", "$code", "$scope",
		"$timestamp", "$regularExpression", "$dbPointer", "$date", "$minKey", "$maxKey", "$undefined":
		e.flaws |= Misread
	}
	return append(e.quote(dst, key), ':'), rest
}

func (e *encoder) string(dst, b []byte) (out, rest []byte) {
	if len(b) < 5 {
		return e.fail(dst, ErrMalformed)
	}
	size, b := length(b)-1, b[4:]
	if size < 0 || size >= len(b) || b[size] != 0 {
		return e.fail(dst, ErrMalformed)
	}
	// The scan ends at the string's NUL, so it may load whole words that reach past it.
	n := plainPrefix(b)
	dst = append(append(dst, '"'), b[:n]...)
	if n < size {
		dst = e.escape(dst, b[n:size])
	}
	return append(dst, '"'), b[size+1:]
}

func appendObjectID(dst, b []byte) []byte {
	return append(hex.AppendEncode(append(dst, `{"$oid":"`...), b[:12]), `"}`...)
}

func (e *encoder) binary(dst, b []byte) (out, rest []byte) {
	size := length(b)
	if size < 0 || size > len(b)-5 {
		return e.fail(dst, ErrMalformed)
	}
	data := b[5 : 5+size]
	if b[4] == bson.TypeBinaryBinaryOld {
		// This subtype repeats the length, which is not part of the value.
		if size >= 4 && length(data) == size-4 {
			data = data[4:]
		} else {
			e.flaws |= Misread
		}
	}
	dst = base64.StdEncoding.AppendEncode(append(dst, `{"$binary":{"base64":"`...), data)
	return append(hex.AppendEncode(append(dst, `","subType":"`...), b[4:5]), `"}}`...), b[5+size:]
}

func (e *encoder) rare(dst []byte, t bson.Type, b []byte) (out, rest []byte) {
	switch t {
	case bson.TypeTimestamp:
		dst = strconv.AppendUint(append(dst, `{"$timestamp":{"t":`...), uint64(binary.LittleEndian.Uint32(b[4:])), 10)
		dst = strconv.AppendUint(append(dst, `,"i":`...), uint64(binary.LittleEndian.Uint32(b)), 10)
		return append(dst, "}}"...), b[8:]
	case bson.TypeRegex:
		return e.regex(dst, b)
	case bson.TypeMinKey:
		return append(dst, `{"$minKey":1}`...), b
	case bson.TypeMaxKey:
		return append(dst, `{"$maxKey":1}`...), b
	case bson.TypeUndefined:
		return append(dst, `{"$undefined":true}`...), b
	case bson.TypeSymbol:
		dst, b = e.string(append(dst, `{"$symbol":`...), b)
		return append(dst, '}'), b
	case bson.TypeJavaScript:
		dst, b = e.string(append(dst, `{"$code":`...), b)
		return append(dst, '}'), b
	case bson.TypeCodeWithScope:
		dst, rest = e.string(append(dst, `{"$code":`...), b[4:])
		dst, rest = e.value(append(dst, `,"$scope":`...), bson.TypeEmbeddedDocument, rest)
		if len(b)-len(rest) == length(b) {
			return append(dst, '}'), rest
		}
	case bson.TypeDBPointer:
		if dst, b = e.string(append(dst, `{"$dbPointer":{"$ref":`...), b); len(b) >= 12 {
			return append(appendObjectID(append(dst, `,"$id":`...), b), "}}"...), b[12:]
		}
	default:
	}
	return e.fail(dst, ErrMalformed)
}

func (e *encoder) regex(dst, b []byte) (out, rest []byte) {
	pattern, b, _ := bytes.Cut(b, []byte{0})
	flags, rest, ok := bytes.Cut(b, []byte{0})
	if !ok {
		return e.fail(dst, ErrMalformed)
	}
	if !slices.IsSorted(flags) && utf8.Valid(flags) {
		flags = []byte(string(slices.Sorted(slices.Values(bytes.Runes(flags)))))
	}
	dst = e.quote(append(dst, `{"$regularExpression":{"pattern":`...), pattern)
	return append(e.quote(append(dst, `,"options":`...), flags), "}}"...), rest
}
