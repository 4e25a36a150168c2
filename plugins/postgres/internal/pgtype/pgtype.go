// Package pgtype maps PostgreSQL's types to Rivet's.
package pgtype

import (
	"sync"

	"github.com/rivet-export/rivet/sdk/column"
)

// The OIDs of built-in types, which are the same on every server.
const (
	Bool        = 16
	Bytea       = 17
	Name        = 19
	Int8        = 20
	Int2        = 21
	Int4        = 23
	Text        = 25
	OID         = 26
	JSON        = 114
	Float4      = 700
	Float8      = 701
	Char        = 1042
	Varchar     = 1043
	Date        = 1082
	Time        = 1083
	Timestamp   = 1114
	TimestampTZ = 1184
	Interval    = 1186
	Numeric     = 1700
	UUID        = 2950
	JSONB       = 3802
)

var kinds = map[uint32]column.Kind{
	Bool: column.Bool, Int2: column.Int16, Int4: column.Int32, Int8: column.Int64, OID: column.Int64,
	Float4: column.Float32, Float8: column.Float64, Numeric: column.Decimal,
	Date: column.Date, Time: column.Time, Timestamp: column.Timestamp, TimestampTZ: column.TimestampTZ,
	Text: column.Text, Varchar: column.Text, Char: column.Text, Name: column.Text,
	Bytea: column.Binary, JSON: column.JSON, JSONB: column.JSON, UUID: column.UUID, Interval: column.Interval,
}

// Ref is a type as a column declares it.
type Ref struct {
	OID      uint32
	Modifier int32
}

// Type is a column's type with its domains resolved.
type Type struct {
	column.Type
	// OID is that of the base type or, for a list, of its elements.
	OID uint32
	// Delimiter separates a list's elements in text.
	Delimiter byte
}

// Entry is what pg_type says of a type that is not built in.
type Entry struct {
	// Base is set for a domain, and Elem for an array.
	Base      Ref
	Elem      uint32
	Delimiter byte
	Enum      bool
}

// Catalog remembers entries, none of which DDL can change. It is safe for concurrent use.
type Catalog struct{ entries sync.Map }

// Add remembers the entry of oid.
func (c *Catalog) Add(oid uint32, e Entry) { c.entries.Store(oid, e) }

// Knows reports whether Resolve can do without an entry being added for oid.
func (c *Catalog) Knows(oid uint32) bool {
	if kinds[oid] != 0 {
		return true
	}
	stored, ok := c.entries.Load(oid)
	if !ok {
		return false
	}
	e := stored.(Entry)
	return (e.Base.OID == 0 || c.Knows(e.Base.OID)) && (e.Elem == 0 || c.Knows(e.Elem))
}

// Resolve maps a type. One with no counterpart in Rivet is text.
func (c *Catalog) Resolve(ref Ref) Type {
	t := Type{Type: column.Type{Kind: column.Text}, OID: ref.OID}
	stored, _ := c.entries.Load(ref.OID)
	switch e, _ := stored.(Entry); {
	case ref.OID == Numeric:
		t.Type = numericType(ref.Modifier)
	case kinds[ref.OID] != 0:
		t.Kind = kinds[ref.OID]
	case e.Base.OID != 0:
		return c.Resolve(e.Base)
	case e.Enum:
		t.Kind = column.Enum
	case e.Elem != 0:
		// An array of a domain over an array stays a list of texts, since lists do not nest.
		if elem := c.Resolve(Ref{e.Elem, ref.Modifier}); elem.Kind != column.List {
			t = elem
		}
		t.Type, t.Delimiter = column.ListOf(t.Type), e.Delimiter
	}
	return t
}

// numericType is the narrowest decimal that holds every value of a numeric, or else text.
func numericType(modifier int32) column.Type {
	const header = 4
	if modifier >= header {
		precision, scale := (modifier-header)>>16, ((modifier-header)&0x7FF^0x400)-0x400
		if t := column.DecimalOf(max(precision, precision-scale, scale), max(scale, 0)); t.Check() == nil {
			return t
		}
	}
	return column.Type{Kind: column.Text}
}
