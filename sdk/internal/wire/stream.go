package wire

import (
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/rivet-export/rivet/sdk/column"
)

// ErrSchemaChanged is a second schema in a stream, or a batch of another one.
var ErrSchemaChanged = errors.New("a message does not follow the stream's schema")

// Stream reads a schema, then batches of fields. Arrow itself would drop a batch's extra columns.
func Stream(next Messages, fields []column.Field) ipc.MessageReader {
	s := &stream{Messages: next}
	for _, f := range fields {
		t := f.Type
		if t.Kind == column.List {
			s.nodes, s.buffers, t = s.nodes+1, s.buffers+2, t.ElemType()
		}
		s.nodes, s.buffers = s.nodes+1, s.buffers+len(t.Arrow().Layout().Buffers)
	}
	return s
}

type stream struct {
	Messages
	nodes, buffers int
	started        bool
}

// The vtable offsets of a RecordBatch in Arrow's Message.fbs.
const batchNodes, batchBuffers = 6, 8

func (s *stream) Message() (*ipc.Message, error) {
	data, err := s.Messages()
	if err != nil {
		return nil, err
	}
	message, err := parse(data)
	if err == nil && s.started && !s.fits(data[prefix:][:binary.LittleEndian.Uint32(data[4:])]) {
		return nil, ErrSchemaChanged
	}
	s.started = true
	return message, err
}

// fits may panic on damaged metadata, which Arrow's reader turns into an error.
func (s *stream) fits(metadata []byte) bool {
	message := flatbuffers.Table{Bytes: metadata, Pos: flatbuffers.GetUOffsetT(metadata)}
	if message.GetByteSlot(messageKind, 0) != batchMessage {
		return false
	}
	var batch flatbuffers.Table
	message.Union(&batch, flatbuffers.UOffsetT(message.Offset(messageHeader)))
	v := verifier{entries: len(metadata)}
	_, nodes := v.vector(batch, batchNodes)
	_, buffers := v.vector(batch, batchBuffers)
	return nodes == s.nodes && buffers == s.buffers
}
