package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// footerStart is version 1 and the opening of the schema. It shows that the footer's
	// stated length is right before that much is read.
	footerStart = "\x15\x02\x19"
	// These limits are checked before the library decodes, since it allocates what a list claims.
	maxFooterDepth, maxSchemaElements, maxOtherItems = 12, 1 << 17, 16

	schemaField, rowsField, groupsField = 2, 3, 4
)

// fileIndex is a footer, its row groups still encoded.
type fileIndex struct {
	schema []format.SchemaElement
	rows   int64
	groups [][]byte
	// start is where the footer begins in the file.
	start int64
}

func readAt(r io.ReaderAt, p []byte, offset int64) error {
	_, err := io.ReadFull(io.NewSectionReader(r, offset, int64(len(p))), p)
	return err
}

func readFooter(r io.ReaderAt, size int64) (index fileIndex, err error) {
	var head [len(magic)]byte
	var tail [4 + len(magic)]byte
	if size < int64(len(head)+len(tail)) || readAt(r, head[:], 0) != nil || string(head[:]) != magic {
		return index, errors.New("it does not start as Parquet does")
	}
	end := size - int64(len(tail))
	if readAt(r, tail[:], end) != nil || string(tail[4:]) != magic {
		return index, errors.New("it does not end with a Parquet footer")
	}
	index.start = end - int64(binary.LittleEndian.Uint32(tail[:]))
	var start [len(footerStart)]byte
	if index.start < int64(len(head)) || readAt(r, start[:], index.start) != nil || string(start[:]) != footerStart {
		return index, errors.New("no footer of Rivet's starts where the file says")
	}
	encoded := make([]byte, end-index.start)
	if err = readAt(r, encoded, index.start); err == nil {
		err = index.parse(encoded)
	}
	if err != nil {
		return index, fmt.Errorf("the footer: %w", err)
	}
	return index, nil
}

func (index *fileIndex) parse(encoded []byte) error {
	r := protocol.NewReaderFromBytes(encoded)
	for id := 1; ; id++ {
		field, err := r.ReadField()
		start := r.BytesRead()
		switch {
		case err != nil:
		case field.Type == thrift.STOP && start == len(encoded) && id > groupsField:
			return nil
		case !field.Delta || field.ID != 1:
			err = errors.New("its fields are out of order")
		case id == rowsField && field.Type == thrift.I64:
			index.rows, err = r.ReadInt64()
		case id == groupsField && field.Type == thrift.LIST:
			var list thrift.List
			for list, err = r.ReadList(); err == nil && len(index.groups) < int(list.Size); {
				start = r.BytesRead()
				err = skipValue(r, thrift.STRUCT, 0)
				index.groups = append(index.groups, encoded[start:r.BytesRead()])
			}
		default:
			if err = skipValue(r, field.Type, 0); err == nil && id == schemaField {
				err = thrift.Unmarshal(protocol, encoded[start:r.BytesRead()], &index.schema)
			}
		}
		if err != nil {
			return err
		}
	}
}

var errFooterLimit = errors.New("it is larger or deeper than any that Rivet writes")

// skipValue passes over a value of one of the types that our footers hold.
func skipValue(r thrift.Reader, t thrift.Type, depth int) (err error) {
	if depth > maxFooterDepth {
		return errFooterLimit
	}
	switch t {
	case thrift.TRUE, thrift.FALSE:
	case thrift.I8:
		_, err = r.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = r.ReadInt64()
	case thrift.BINARY:
		_, err = r.ReadBytes()
	case thrift.LIST:
		var list thrift.List
		list, err = r.ReadList()
		// Only the schema, the column orders and a row group's columns are long.
		if list.Size > maxSchemaElements || depth > 1 && list.Size > maxOtherItems || list.Size > 0 && list.Type < thrift.I8 {
			return errFooterLimit
		}
		for ; err == nil && list.Size > 0; list.Size-- {
			err = skipValue(r, list.Type, depth+1)
		}
	case thrift.STRUCT:
		for err == nil {
			var field thrift.Field
			if field, err = r.ReadField(); err != nil || field.Type == thrift.STOP {
				break
			}
			err = skipValue(r, field.Type, depth+1)
		}
	default:
		err = fmt.Errorf("it holds a value of the unexpected type %d", t)
	}
	return err
}
