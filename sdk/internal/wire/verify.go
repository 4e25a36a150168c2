package wire

import (
	flatbuffers "github.com/google/flatbuffers/go"
)

// The vtable offsets and the type codes of Arrow's Message.fbs and Schema.fbs.
const (
	messageKind, messageHeader, messageMetadata = 6, 8, 12
	schemaFields, schemaMetadata                = 6, 8
	fieldKind, fieldChildren, fieldMetadata     = 8, 14, 16

	schemaMessage, batchMessage = 1, 3
	unionField                  = 14
)

// deepestField is more than any of Rivet's types needs.
const deepestField = 8

// verify panics, as the flatbuffers package does, on metadata that Arrow cannot safely
// read. Arrow sizes its slices by the lengths that it finds and follows fields to any
// depth, so one wrong byte could exhaust the memory or the stack, which no recover mends.
func verify(metadata []byte) {
	v := verifier{entries: len(metadata) / flatbuffers.SizeUOffsetT}
	message := flatbuffers.Table{Bytes: metadata, Pos: flatbuffers.GetUOffsetT(metadata)}
	v.vector(message, messageMetadata)
	switch message.GetByteSlot(messageKind, 0) {
	case batchMessage:
	case schemaMessage:
		var schema flatbuffers.Table
		message.Union(&schema, flatbuffers.UOffsetT(message.Offset(messageHeader)))
		v.vector(schema, schemaMetadata)
		v.fields(schema, schemaFields, 0)
	default:
		panic("it is neither a schema nor a batch")
	}
}

// verifier counts down the vector entries that the metadata has room for.
type verifier struct{ entries int }

func (v *verifier) vector(t flatbuffers.Table, slot flatbuffers.VOffsetT) (start flatbuffers.UOffsetT, length int) {
	offset := flatbuffers.UOffsetT(t.Offset(slot))
	if offset == 0 {
		return 0, 0
	}
	length = t.VectorLen(offset)
	if v.entries -= length; length < 0 || v.entries < 0 {
		panic("a vector is longer than the message")
	}
	return t.Vector(offset), length
}

func (v *verifier) fields(parent flatbuffers.Table, slot flatbuffers.VOffsetT, depth int) {
	start, length := v.vector(parent, slot)
	for i := range flatbuffers.UOffsetT(length) {
		field := flatbuffers.Table{Bytes: parent.Bytes, Pos: parent.Indirect(start + i*flatbuffers.SizeUOffsetT)}
		if depth > deepestField || field.GetByteSlot(fieldKind, 0) == unionField {
			panic("a field is a union, or is nested too deeply")
		}
		v.vector(field, fieldMetadata)
		v.fields(field, fieldChildren, depth+1)
	}
}
