package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/internal/wire"
	"github.com/rivet-export/rivet/sdk/model"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

// Package sdk tests the client against real binaries. Here a stream says what the SDK never would.

type replay struct {
	pluginv1.SourceServiceClient
	pluginv1.SourceService_ReadClient
	frames [][]byte
}

func (r *replay) Read(context.Context, *pluginv1.ReadRequest, ...grpc.CallOption) (pluginv1.SourceService_ReadClient, error) {
	return r, nil
}

func (r *replay) RecvMsg(into any) error {
	if len(r.frames) == 0 {
		return io.EOF
	}
	frame := r.frames[0]
	r.frames = r.frames[1:]
	return wire.Codec.Unmarshal(mem.BufferSlice{mem.SliceBuffer(frame)}, into)
}

var fields = []column.Field{
	{Name: "b", Type: column.Type{Kind: column.Bool}},
	{Name: "d", Type: column.DecimalOf(9, 2)},
	{Name: "list", Type: column.ListOf(column.Type{Kind: column.Text})},
}

func readFrames(ctx context.Context, count bool, frames ...[]byte) (text []byte, err error) {
	p := &Plugin{name: "test", source: &replay{frames: frames}, output: &output{}}
	_, err = p.Read(ctx, model.Query{}, ReadOptions{Fields: fields, Count: count}, func(batch column.Batch) error {
		for _, v := range batch {
			for row := range v.Len {
				if !v.IsNull(row) {
					text = v.Format(text, row)
				}
			}
		}
		return nil
	})
	return text, err
}

func arrowFrame(message []byte) []byte {
	frame, _ := proto.Marshal(&pluginv1.ReadResponse{Message: &pluginv1.ReadResponse_ArrowIpc{ArrowIpc: message}})
	return frame
}

func endFrame(rows int64) []byte {
	frame, _ := proto.Marshal(&pluginv1.ReadResponse{Message: &pluginv1.ReadResponse_End{End: &pluginv1.ReadEnd{Rows: rows}}})
	return frame
}

func twoRows(t testing.TB, options ...ipc.Option) []byte {
	batch := column.NewBatch(fields)
	batch[0].AppendBool(true)
	batch[1].AppendUnscaled(125)
	batch[2].Elems.AppendBytes([]byte("a"))
	batch[2].EndList()
	for _, v := range batch {
		v.AppendNull()
	}
	var message bytes.Buffer
	payload, err := ipc.GetRecordBatchPayload(batch.Record(column.ArrowSchema(fields)), options...)
	if err == nil {
		_, err = payload.WritePayload(&message)
	}
	if err != nil {
		t.Fatal(err)
	}
	return message.Bytes()
}

func TestOnlyAWholeStreamSucceeds(t *testing.T) {
	message := twoRows(t)
	schema, batch := arrowFrame(wire.EncodeFields(fields)), arrowFrame(message)
	if got, err := readFrames(t.Context(), false, schema, batch, endFrame(2)); string(got) != `true1.25["a"]` || err != nil {
		t.Fatalf("got %s, %v", got, err)
	}
	for i, c := range []struct {
		frames [][]byte
		want   string
	}{
		{nil, "without its row count"},
		{[][]byte{schema, batch}, "without its row count"},
		{[][]byte{schema, batch, endFrame(4)}, "sent 2 rows and reported 4"},
		{[][]byte{schema, batch, endFrame(2)}, "did not count"},
		{[][]byte{batch}, "malformed Arrow schema"},
		{[][]byte{endFrame(0)}, "malformed Arrow schema"},
		{[][]byte{arrowFrame(wire.EncodeFields(fields[1:]))}, "other columns"},
		{[][]byte{schema, schema, endFrame(0)}, "changed its schema"},
		{[][]byte{schema, {}, endFrame(0)}, "malformed"},
		{[][]byte{schema, arrowFrame(message[:len(message)-16]), endFrame(2)}, "malformed"},
		{[][]byte{schema, arrowFrame(twoRows(t, ipc.WithZstd())), endFrame(2)}, "must not be compressed"},
	} {
		if _, err := readFrames(t.Context(), true, c.frames...); fail.CodeOf(err) != "RIVET_PLUGIN_PROTOCOL" || !strings.Contains(err.Error(), c.want) {
			t.Errorf("stream %d: got %v, want %q", i, err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(arrowFrame(wire.EncodeFields(fields)), arrowFrame(twoRows(f)), endFrame(2))
	f.Fuzz(func(t *testing.T, schema, batch, end []byte) {
		if _, err := readFrames(t.Context(), false, schema, batch, end); err != nil && !strings.HasPrefix(err.Error(), "the test plugin ") {
			t.Errorf("the error does not name the plugin: %v", err)
		}
	})
}

// A fuzzer seldom gets this far into the metadata in a short run.
func TestADamagedByteNeverPanics(t *testing.T) {
	messages := [][]byte{wire.EncodeFields(fields), twoRows(t)}
	refused := 0
	for _, message := range messages {
		for at, saved := range message {
			for _, message[at] = range []byte{0, 1, 0x7F, 0xFF, saved + 4} {
				if _, err := readFrames(t.Context(), false, arrowFrame(messages[0]), arrowFrame(messages[1]), endFrame(2)); err != nil {
					refused++
				}
			}
			message[at] = saved
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestOutputIsMaskedAndBounded(t *testing.T) {
	o := &output{}
	o.hide([]string{"top\r\nbottom"})
	fmt.Fprint(o, strings.Repeat("x", 3*longestLine), "\npanic: bot")
	fmt.Fprint(o, "tom\n\ngoroutine 1\n")
	if got := o.lastWords(); got != " (it printed: panic: ***)" || cap(o.line) > 2*longestLine {
		t.Errorf("got %q, and a buffer of %d bytes", got, cap(o.line))
	}
}
