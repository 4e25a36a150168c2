package verify_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/rivet-export/rivet/host/format"
	"github.com/rivet-export/rivet/host/manifest"
	"github.com/rivet-export/rivet/host/verify"
	"github.com/rivet-export/rivet/sdk/column"
)

func TestEveryFlippedByteOfAParquetPartIsNamed(t *testing.T) {
	p := newPrefix(t)
	fields := []column.Field{{Name: "note", Type: column.Type{Kind: column.Text}}}
	batch := column.NewBatch(fields)
	batch[0].AppendBytes([]byte("one"))
	batch[0].AppendNull()

	var file bytes.Buffer
	encoder, err := format.NewEncoder(format.Options{Format: format.Parquet, Codec: "none"}, fields)
	p.must(err)
	defer encoder.Close()
	p.must(encoder.Begin(&file))
	_, err = encoder.Write(batch, 0, 2)
	p.must(err)
	p.must(encoder.End())
	summer := format.NewSummer(format.Parquet, fields)
	summer.Add(batch, 0, 2)

	part := manifest.Part{Path: "a.parquet", Rows: 2, ValueChecksum: summer.Sum().String()}
	p.record(&part, file.String())
	if got := verify.Part(t.Context(), p.store, format.Parquet, part, verify.Full); len(got) > 0 {
		t.Fatalf("the intact part gave %+v", got)
	}
	for i := range file.Len() {
		flipped := bytes.Clone(file.Bytes())
		flipped[i] ^= 1
		p.must(os.WriteFile(filepath.Join(p.dir, part.Path), flipped, 0o600))
		if got := verify.Part(t.Context(), p.store, format.Parquet, part, verify.Full); len(got) != 1 || got[0].Kind != verify.PartChecksumMismatch {
			t.Fatalf("byte %d gave %+v", i, got)
		}
	}
}
