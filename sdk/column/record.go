package column

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Record views b as an Arrow batch of the given schema. It shares b's memory.
func (b Batch) Record(schema *arrow.Schema) arrow.RecordBatch {
	arrays := make([]arrow.Array, len(b))
	for i, v := range b {
		arrays[i] = array.MakeFromData(v.arrowData(schema.Field(i).Type))
	}
	return array.NewRecordBatch(schema, arrays, int64(b.Rows()))
}

func (v *Vector) arrowData(t arrow.DataType) arrow.ArrayData {
	buffers := make([]*memory.Buffer, 1, 3)
	if v.Nulls > 0 {
		for len(v.Valid)*8 < v.Len {
			v.Valid = append(v.Valid, 0xFF)
		}
		buffers[0] = memory.NewBufferBytes(v.Valid)
	}
	if v.Offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(v.Offsets)))
	}
	if v.Elems != nil {
		elems := v.Elems.arrowData(t.(*arrow.ListType).Elem())
		return array.NewData(t, v.Len, buffers, []arrow.ArrayData{elems}, v.Nulls, 0)
	}
	return array.NewData(t, v.Len, append(buffers, memory.NewBufferBytes(v.Data)), nil, v.Nulls, 0)
}

// View points b's vectors at the columns of record, which has b's types and is not
// a slice of a larger batch. It checks every length and offset, so that reading
// the view is safe whoever made the record. Do not append to a view.
func (b Batch) View(record arrow.RecordBatch) error {
	for i, v := range b {
		if err := v.view(record.Column(i).Data(), int(record.NumRows())); err != nil {
			return fmt.Errorf("column %q: %w", record.ColumnName(i), err)
		}
	}
	return nil
}

var errMalformed = errors.New("its Arrow buffers do not match its length")

func (v *Vector) view(data arrow.ArrayData, n int) error {
	buffer := func(i int) []byte {
		if b := data.Buffers()[i]; b != nil {
			return b.Bytes()
		}
		return nil
	}
	if data.Offset() != 0 || n < 0 || data.Len() < n {
		return errMalformed
	}
	v.Len, v.Nulls, v.Valid = n, 0, nil
	if data.NullN() != 0 {
		if v.Valid = buffer(0); len(v.Valid)*8 < n {
			return errMalformed
		}
		v.Nulls = countNulls(v.Valid, n)
	}
	if v.Offsets == nil {
		v.Data = buffer(1)
		if v.width > 0 && len(v.Data)/v.width < n || len(v.Data)*8 < n {
			return errMalformed
		}
		return nil
	}
	offsets := arrow.Int32Traits.CastFromBytes(buffer(1))
	if n == 0 {
		offsets = []int32{0}
	}
	if len(offsets) <= n || offsets[0] < 0 || !slices.IsSorted(offsets[:n+1]) {
		return errMalformed
	}
	v.Offsets = offsets[:n+1]
	if v.Elems != nil {
		return v.Elems.view(data.Children()[0], int(offsets[n]))
	}
	if v.Data = buffer(2); len(v.Data) < int(offsets[n]) {
		return errMalformed
	}
	return nil
}
