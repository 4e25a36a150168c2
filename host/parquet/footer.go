package parquet

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/rivet-export/rivet/sdk/column"
)

const (
	magic = "PAR1"
	// createdBy has the form that parquet-java must parse before it trusts statistics.
	createdBy = "rivet version 1.0.0 (build 1)"
	// chunkOverhead is about what a column chunk adds to its values: headers, and its footer entry.
	chunkOverhead = 128
)

var protocol = &thrift.CompactProtocol{}

// rowGroup is format.RowGroup without the ordinal, which would overflow at 32,768 groups.
type rowGroup struct {
	Columns           []format.ColumnChunk `thrift:"1,required"`
	UncompressedBytes int64                `thrift:"2,required"`
	Rows              int64                `thrift:"3,required"`
	Offset            int64                `thrift:"5,optional"`
	StoredBytes       int64                `thrift:"6,optional"`
}

// footer builds format.FileMetaData from parts that are already encoded: as structs,
// the row groups of a wide table would take several times the memory.
type footer struct {
	// head has the fields before the row count, and tail those after the row groups.
	head, tail []byte
	rows       int64
	groups     [][]byte
	// expectedBytes allows for one more row group. It starts at emptyBytes.
	expectedBytes, emptyBytes int64
}

func newFooter(fields []column.Field) (f footer, err error) {
	var stream bytes.Buffer
	if err := ipc.NewWriter(&stream, ipc.WithSchema(column.ArrowSchema(fields))).Close(); err != nil {
		return f, err
	}
	const endOfStreamBytes = 8
	arrowSchema := base64.StdEncoding.EncodeToString(stream.Bytes()[:stream.Len()-endOfStreamBytes])
	orders := slices.Repeat([]format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}, len(fields))

	var head, tail fieldWriter
	head.next(thrift.I32, int32(1))
	head.next(thrift.LIST, schemaOf(fields))
	tail.next(thrift.LIST, []format.KeyValue{{Key: "ARROW:schema", Value: arrowSchema}})
	tail.next(thrift.BINARY, createdBy)
	tail.next(thrift.LIST, orders)
	tail.WriteByte(byte(thrift.STOP))

	f = footer{head: head.Bytes(), tail: tail.Bytes(), emptyBytes: int64(head.Len() + tail.Len())}
	for _, field := range fields {
		f.emptyBytes += int64(chunkOverhead + len(field.Name))
	}
	return f, errors.Join(head.err, tail.err)
}

// fieldWriter encodes consecutive fields of a struct.
type fieldWriter struct {
	bytes.Buffer
	err error
}

func (w *fieldWriter) open(t thrift.Type) thrift.Writer {
	out := protocol.NewWriter(&w.Buffer)
	w.err = errors.Join(w.err, out.WriteField(thrift.Field{ID: 1, Delta: true, Type: t}))
	return out
}

func (w *fieldWriter) next(t thrift.Type, value any) {
	err := thrift.NewEncoder(w.open(t)).Encode(value)
	w.err = errors.Join(w.err, err)
}

func (f *footer) reset() { f.rows, f.groups, f.expectedBytes = 0, nil, f.emptyBytes }

func (f *footer) add(g *rowGroup) error {
	encoded, err := thrift.Marshal(protocol, g)
	f.rows, f.groups = f.rows+g.Rows, append(f.groups, bytes.Clone(encoded))
	f.expectedBytes += int64(len(encoded))
	return err
}

// write ends the file and flushes it.
func (f *footer) write(out *bufio.Writer) error {
	var middle fieldWriter
	middle.next(thrift.I64, f.rows)
	err := middle.open(thrift.LIST).WriteList(thrift.List{Size: int32(len(f.groups)), Type: thrift.STRUCT})
	if err := errors.Join(err, middle.err); err != nil {
		return err
	}
	size := 0
	for _, part := range slices.Concat([][]byte{f.head, middle.Bytes()}, f.groups, [][]byte{f.tail}) {
		size += len(part)
		_, _ = out.Write(part) // Flush returns the first error
	}
	if size > math.MaxInt32 {
		return errors.New("the Parquet footer passes 2 GiB; use larger row groups or set max_file_size")
	}
	_, _ = out.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), magic...))
	return out.Flush()
}
