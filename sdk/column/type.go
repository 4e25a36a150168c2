// Package column holds Rivet's column types and their values, laid out as Arrow
// arrays. Plugins append to a [Vector]; the host reads one.
package column

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds. Times and timestamps count microseconds, or nanoseconds with NS.
const (
	Bool Kind = iota + 1
	Int16
	Int32
	Int64
	Uint64
	Float32
	Float64
	Decimal
	Date
	Time
	Timestamp
	TimestampTZ
	TimestampNS
	TimestampTZNS
	Text
	Binary
	JSON
	UUID
	Enum
	Interval
	List
)

// MaxPrecision is the most digits that a decimal holds.
const MaxPrecision = 76

// spellings gives each kind's own name, then the others that an override may use.
var spellings = [...][]string{
	0:             {"invalid"},
	Bool:          {"bool", "boolean"},
	Int16:         {"int2", "smallint", "int16"},
	Int32:         {"int4", "int", "integer", "int32"},
	Int64:         {"int8", "bigint", "int64"},
	Uint64:        {"uint8"},
	Float32:       {"float4", "real", "float32"},
	Float64:       {"float8", "double", "double precision", "float64"},
	Decimal:       {"decimal"},
	Date:          {"date"},
	Time:          {"time"},
	Timestamp:     {"timestamp", "timestamp without time zone"},
	TimestampTZ:   {"timestamp_tz", "timestamptz", "timestamp with time zone", "timestamp_utc"},
	TimestampNS:   {"timestamp_ns"},
	TimestampTZNS: {"timestamp_tz_ns", "timestamptz_ns"},
	Text:          {"text", "varchar", "string", "char", "bpchar", "name"},
	Binary:        {"binary", "bytea", "blob", "varbinary"},
	JSON:          {"json", "jsonb"},
	UUID:          {"uuid"},
	Enum:          {"enum"},
	Interval:      {"interval"},
	List:          {"list"},
}

func (k Kind) String() string { return spellings[k][0] }

// IsInteger reports whether k holds whole numbers.
func (k Kind) IsInteger() bool { return k >= Int16 && k <= Uint64 }

// IsFloat reports whether k holds binary floating-point numbers.
func (k Kind) IsFloat() bool { return k == Float32 || k == Float64 }

// IsNumber reports whether k is an integer, a float or a decimal.
func (k Kind) IsNumber() bool { return k >= Int16 && k <= Decimal }

// IsTimestamp reports whether k is any of the timestamps.
func (k Kind) IsTimestamp() bool { return k >= Timestamp && k <= TimestampTZNS }

// IsDated reports whether k is a date or a timestamp.
func (k Kind) IsDated() bool { return k == Date || k.IsTimestamp() }

// IsZoned reports whether k is an instant rather than a wall-clock reading.
func (k Kind) IsZoned() bool { return k == TimestampTZ || k == TimestampTZNS }

// IsNanos reports whether k counts nanoseconds.
func (k Kind) IsNanos() bool { return k == TimestampNS || k == TimestampTZNS }

// IsString reports whether k holds UTF-8.
func (k Kind) IsString() bool { return k == Text || k == JSON || k == Enum || k == Interval }

// IsBytes reports whether k holds byte strings of any length.
func (k Kind) IsBytes() bool { return k.IsString() || k == Binary }

// Type is a column's type. Types can be compared with ==.
type Type struct {
	Kind Kind
	// Elem is the kind of a list's elements. Lists do not nest.
	Elem Kind
	// Precision and Scale belong to a decimal, or to a list of decimals.
	Precision, Scale int32
}

// DecimalOf is the type decimal(precision, scale).
func DecimalOf(precision, scale int32) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ListOf is the type list<elem>.
func ListOf(elem Type) Type {
	elem.Kind, elem.Elem = List, elem.Kind
	return elem
}

// ElemType is the type of a list's elements.
func (t Type) ElemType() Type {
	t.Kind, t.Elem = t.Elem, 0
	return t
}

func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case List:
		return "list<" + t.ElemType().String() + ">"
	}
	return t.Kind.String()
}

// Width is the size of one value in bytes, or 0 for bool, byte strings and lists.
func (t Type) Width() int {
	switch k := t.Kind; {
	case k == Int16:
		return 2
	case k == Int32, k == Float32, k == Date:
		return 4
	case k == Int64, k == Uint64, k == Float64, k == Time, k.IsTimestamp():
		return 8
	case k == UUID, k == Decimal && t.Precision <= 38:
		return 16
	case k == Decimal:
		return 32
	}
	return 0
}

// Check reports a type that no file can hold.
func (t Type) Check() error {
	switch {
	case t.Kind == 0 || t.Kind > List:
		return fmt.Errorf("there is no column kind %d", t.Kind)
	case t.Kind == List && t.Elem == List:
		return fmt.Errorf("a list cannot hold lists")
	case t.Kind == List:
		return t.ElemType().Check()
	case t.Kind == Decimal && (t.Precision < 1 || t.Precision > MaxPrecision || t.Scale < 0 || t.Scale > t.Precision):
		return fmt.Errorf("%s needs a precision from 1 to %d and a scale from 0 to the precision", t, MaxPrecision)
	}
	return nil
}

var decimalSpelling = regexp.MustCompile(`^(?:decimal|numeric)\s*\(\s*(\d{1,4})\s*,\s*(-?\d{1,4})\s*\)$`)

// ParseOverride reads a type as the columns block of a config spells it.
func ParseOverride(text string) (Type, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if m := decimalSpelling.FindStringSubmatch(name); m != nil {
		precision, _ := strconv.Atoi(m[1])
		scale, _ := strconv.Atoi(m[2])
		t := DecimalOf(int32(precision), int32(scale))
		return t, t.Check()
	}
	if strings.HasPrefix(name, "decimal") || strings.HasPrefix(name, "numeric") {
		return Type{}, fmt.Errorf("%q needs both numbers, as in decimal(18,2)", text)
	}
	var known []string
	for kind := Bool; kind < Enum; kind++ {
		for _, spelling := range spellings[kind] {
			if spelling == name {
				return Type{Kind: kind}, nil
			}
		}
		known = append(known, kind.String())
	}
	return Type{}, fmt.Errorf("%q is not a type; use one of %s", text, strings.Join(known, ", "))
}

// Fidelity says how much of a value survives in its exported type.
type Fidelity string

// The fidelities.
const (
	Exact         Fidelity = "exact"
	Compatible    Fidelity = "compatible"
	LogicalString Fidelity = "logical_string"
	Lossy         Fidelity = "lossy"
	Unsupported   Fidelity = "unsupported"
)

// FidelityOf judges exporting a column of type from as type to. A narrower type
// is still exact, because each value either fits or is reported.
func FidelityOf(from, to Type) Fidelity {
	f, t := from.Kind, to.Kind
	convertible := from == to || t == Text || f == Text || f == Enum ||
		(f.IsNumber() || f == Bool) && (t.IsNumber() || t == Bool) ||
		f.IsDated() && t.IsDated() ||
		f == Binary && (t == UUID || t == JSON) ||
		t == Binary && (f == UUID || f.IsString())
	switch {
	case !convertible:
		return Unsupported
	case t.IsFloat() && f != t && f != Float32 && f != Int16 && (f != Int32 || t == Float32),
		f.IsNanos() && t.IsTimestamp() && !t.IsNanos():
		return Lossy
	case t == JSON:
		return LogicalString
	case t == Enum, t == Interval, t == List, t == Text && f != Text:
		return Compatible
	}
	return Exact
}
