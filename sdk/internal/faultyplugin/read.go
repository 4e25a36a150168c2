//go:build unix

package main

import (
	"bytes"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/internal/wire"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

var fields = []column.Field{{Name: "id", Type: column.Type{Kind: column.Int64}}, {Name: "note", Type: column.Type{Kind: column.Text}}}

const (
	rows = 10
	// flood is more than the host may hold.
	flood = 200 << 20
)

func batchOf(fields []column.Field, rows int, note []byte) []byte {
	batch := column.NewBatch(fields)
	for id := range rows {
		batch[0].AppendInt(int64(id))
		for _, v := range batch[1:] {
			v.AppendBytes(note)
		}
	}
	var message bytes.Buffer
	payload, _ := ipc.GetRecordBatchPayload(batch.Record(column.ArrowSchema(fields)))
	_, _ = payload.WritePayload(&message)
	return message.Bytes()
}

// shout writes long and short lines past go-plugin's redirection, and some through it.
func shout() {
	long, short := bytes.Repeat([]byte("x"), 1<<20), bytes.Repeat([]byte("noise noise noise noise noise 0\n"), 1<<15)
	for _, descriptor := range []int{1, 2} {
		for range flood / len(long) {
			_, _ = syscall.Write(descriptor, long)
		}
		_, _ = syscall.Write(descriptor, short)
	}
	_, _ = os.Stdout.Write(short)
	_, _ = os.Stderr.Write(short)
}

// Read sends a sound batch before its fault, so that the host has something to withdraw.
func (s *source) Read(r *pluginv1.ReadRequest, stream pluginv1.SourceService_ReadServer) error {
	send := func(message []byte) {
		// A host that has had enough cancels the stream.
		_ = stream.Send(&pluginv1.ReadResponse{Message: &pluginv1.ReadResponse_ArrowIpc{ArrowIpc: message}})
	}
	sound, wider := batchOf(fields, rows, []byte("fine")), append(slices.Clone(fields), fields[1])
	send(r.GetArrowSchema())
	send(sound)
	end, spoiled := &pluginv1.ReadEnd{Rows: rows}, true
	switch r.GetSlice().GetRelation().GetTable() {
	case "floods":
		shout()
		spoiled = false
	case "trickles":
		for range 22 {
			time.Sleep(time.Second)
			send(batchOf(fields, 0, nil))
		}
		spoiled = false
	case "floods_and_panics":
		shout()
		panic("out of breath")
	case "panics":
		panic("out of ideas")
	case "exits":
		os.Exit(0)
	case "stops":
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		s.hang()
	case "read_hangs":
		s.hang()
	case "garbage":
		send([]byte("this is not Arrow"))
	case "cut_batch":
		send(sound[:len(sound)-64])
	case "oversized_batch":
		send(make([]byte, flood))
	case "oversized_value":
		send(batchOf(fields, 1, bytes.Repeat([]byte("x"), 2<<20)))
		end.Rows, spoiled = rows+1, false
	case "new_schema":
		send(wire.EncodeFields(wider))
	case "extra_column":
		send(batchOf(wider, rows, nil))
		end.Rows += rows
	case "no_count":
		s.spoiled.Store(true)
		return nil
	case "wrong_count":
		end.Rows++
	default:
		spoiled = false
	}
	s.spoiled.Store(spoiled)
	return stream.Send(&pluginv1.ReadResponse{Message: &pluginv1.ReadResponse_End{End: end}})
}
