package column

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Field describes a column.
type Field struct {
	Name string
	Type Type
	// Native is the source's own name for the type.
	Native string
	// NotNull promises that the column never holds NULL.
	NotNull bool
	// Fidelity is set by the host, on the columns that it asks for.
	Fidelity Fidelity
}

// Index is the position of the field called name, or -1.
func Index(fields []Field, name string) int {
	return slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })
}

// The keys of an Arrow field's metadata.
const (
	nativeKey    = "rivet.native_type"
	fidelityKey  = "rivet.fidelity"
	logicalKey   = "rivet.logical_type"
	extensionKey = "ARROW:extension:name"
)

var arrowTypes = [...]arrow.DataType{
	Bool:          arrow.FixedWidthTypes.Boolean,
	Int16:         arrow.PrimitiveTypes.Int16,
	Int32:         arrow.PrimitiveTypes.Int32,
	Int64:         arrow.PrimitiveTypes.Int64,
	Uint64:        arrow.PrimitiveTypes.Uint64,
	Float32:       arrow.PrimitiveTypes.Float32,
	Float64:       arrow.PrimitiveTypes.Float64,
	Date:          arrow.FixedWidthTypes.Date32,
	Time:          arrow.FixedWidthTypes.Time64us,
	Timestamp:     &arrow.TimestampType{Unit: arrow.Microsecond},
	TimestampTZ:   &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	TimestampNS:   &arrow.TimestampType{Unit: arrow.Nanosecond},
	TimestampTZNS: &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"},
	Text:          arrow.BinaryTypes.String,
	Binary:        arrow.BinaryTypes.Binary,
	JSON:          arrow.BinaryTypes.String,
	UUID:          &arrow.FixedSizeBinaryType{ByteWidth: 16},
	Enum:          arrow.BinaryTypes.String,
	Interval:      arrow.BinaryTypes.String,
}

// Arrow is the Arrow type that stores t.
func (t Type) Arrow() arrow.DataType {
	switch {
	case t.Kind == List:
		return arrow.ListOfField(Field{Name: "item", Type: t.ElemType()}.arrow())
	case t.Kind != Decimal:
		return arrowTypes[t.Kind]
	case t.Width() == 16:
		return &arrow.Decimal128Type{Precision: t.Precision, Scale: t.Scale}
	}
	return &arrow.Decimal256Type{Precision: t.Precision, Scale: t.Scale}
}

func (f Field) arrow() arrow.Field {
	meta := map[string]string{}
	if f.Native != "" {
		meta[nativeKey] = f.Native
	}
	if f.Fidelity != "" {
		meta[fidelityKey] = string(f.Fidelity)
	}
	switch kind := f.Type.Kind; kind {
	case JSON, UUID:
		meta[extensionKey], meta["ARROW:extension:metadata"] = "arrow."+kind.String(), ""
		fallthrough
	case Enum, Interval:
		meta[logicalKey] = kind.String()
	}
	return arrow.Field{Name: f.Name, Type: f.Type.Arrow(), Nullable: !f.NotNull, Metadata: arrow.MetadataFrom(meta)}
}

// ArrowSchema is the Arrow schema of fields.
func ArrowSchema(fields []Field) *arrow.Schema {
	converted := make([]arrow.Field, len(fields))
	for i, f := range fields {
		converted[i] = f.arrow()
	}
	return arrow.NewSchema(converted, nil)
}

// FieldsOf reads an Arrow schema whose types are all Rivet's.
func FieldsOf(schema *arrow.Schema) ([]Field, error) {
	fields := make([]Field, schema.NumFields())
	for i, f := range schema.Fields() {
		t := typeOf(f)
		if t.Check() != nil {
			return nil, fmt.Errorf("column %q has the Arrow type %s, which is none of Rivet's types", f.Name, f.Type)
		}
		native, _ := f.Metadata.GetValue(nativeKey)
		fidelity, _ := f.Metadata.GetValue(fidelityKey)
		fields[i] = Field{Name: f.Name, Type: t, Native: native, NotNull: !f.Nullable, Fidelity: Fidelity(fidelity)}
	}
	return fields, nil
}

// typeOf returns the zero Type for an Arrow type that Rivet lacks.
func typeOf(f arrow.Field) Type {
	logical, _ := f.Metadata.GetValue(logicalKey)
	extension, _ := f.Metadata.GetValue(extensionKey)
	stored := f.Type
	if e, ok := stored.(arrow.ExtensionType); ok {
		stored, extension = e.StorageType(), e.ExtensionName()
	}
	switch t := stored.(type) {
	case *arrow.ListType:
		return ListOf(typeOf(t.ElemField()))
	case *arrow.Decimal128Type:
		if t.Precision <= 38 {
			return DecimalOf(t.Precision, t.Scale)
		}
	case *arrow.Decimal256Type:
		if t.Precision > 38 {
			return DecimalOf(t.Precision, t.Scale)
		}
	case *arrow.StringType:
		for _, kind := range []Kind{JSON, Enum, Interval} {
			if logical == kind.String() || extension == "arrow."+kind.String() {
				return Type{Kind: kind}
			}
		}
	}
	for kind, candidate := range arrowTypes {
		if candidate != nil && arrow.TypeEqual(candidate, stored) {
			return Type{Kind: Kind(kind)}
		}
	}
	return Type{}
}
