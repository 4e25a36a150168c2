package sdk

import (
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

func oneColumn(t *testing.T, described, wanted column.Kind) *Writer {
	t.Helper()
	w, err := newWriter(t.Context(), Columns(Of("c", described)), []Column{Of("c", wanted)}, &pluginv1.ReadRequest{}, new(atomic.Int64), nil)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestValue(t *testing.T) {
	type named string
	const unfit, uuid = "does not fit", "01000000-0000-0000-0000-000000000000"
	noon := time.Date(2024, 2, 29, 14, 0, 0, 1000, time.FixedZone("", 7200))
	for _, c := range []struct {
		value             any
		described, wanted column.Kind
		want              string
	}{
		{int8(-5), column.Int16, column.Int16, "-5"},
		{40000, column.Int16, column.Int16, unfit},
		{-1, column.Uint64, column.Uint64, unfit},
		{uint64(math.MaxUint64), column.Uint64, column.Uint64, "18446744073709551615"},
		{uint64(math.MaxUint64), column.Uint64, column.Int64, unfit},
		{big.NewInt(7), column.Int64, column.Int64, "7"},
		{2.0, column.Float64, column.Int32, "2"},
		{2.5, column.Float64, column.Int32, unfit},
		{math.NaN(), column.Float64, column.Float32, "NaN"},
		{1e300, column.Float64, column.Float32, unfit},
		{float32(0.1), column.Float32, column.Text, "0.1"},
		{float32(0.5), column.Float32, column.Float64, "0.5"},
		{1, column.Bool, column.Bool, "true"},
		{2, column.Bool, column.Bool, unfit},
		{new(new(named("x"))), column.Text, column.Text, "x"},
		{(*time.Time)(nil), column.Date, column.Date, "NULL"},
		{"\xff", column.Text, column.Text, `"c": binary`},
		{netip.IPv6Loopback(), column.Text, column.Text, "::1"},
		{json.RawMessage(`{"a": 1}`), column.JSON, column.JSON, `{"a": 1}`},
		{"{", column.JSON, column.JSON, unfit},
		{[]byte{0xFF}, column.Binary, column.Text, "ff"},
		{[16]byte{1}, column.UUID, column.UUID, uuid},
		{[16]byte{1}, column.UUID, column.Text, uuid},
		{uuid, column.UUID, column.Binary, strings.ReplaceAll(uuid, "-", "")},
		{append([]byte{1}, make([]byte, 15)...), column.Binary, column.UUID, uuid},
		{[]byte("sixteen letters!"), column.Text, column.UUID, unfit},
		{&noon, column.TimestampTZ, column.TimestampTZ, "2024-02-29T12:00:00.000001Z"},
		{noon, column.TimestampTZ, column.Text, "2024-02-29T12:00:00.000001Z"},
		{noon, column.Date, column.Date, unfit},
		{noon.Truncate(24 * time.Hour), column.Date, column.Text, "2024-02-29"},
		{time.Time{}, column.TimestampNS, column.TimestampNS, unfit},
		{90 * time.Minute, column.Time, column.Time, "01:30:00.000000"},
		{-25 * time.Hour, column.Time, column.Time, unfit},
		{-25 * time.Hour, column.Time, column.Text, "-25:00:00"},
		{struct{}{}, column.Text, column.Text, "a value of type struct {}"},
	} {
		w := oneColumn(t, c.described, c.wanted)
		err, v := w.Row(c.value), w.Vectors()[0]
		switch {
		case err != nil && len(c.want) > 10 && strings.Contains(err.Error(), c.want):
		case err != nil:
			t.Errorf("%v as %s: %v", c.value, c.wanted, err)
		case v.IsNull(0) != (c.want == "NULL") || !v.IsNull(0) && string(v.Format(nil, 0)) != c.want:
			t.Errorf("%v as %s: got %q, want %q", c.value, c.wanted, v.Format(nil, 0), c.want)
		}
	}
}

func TestMisuseOfTheWriterIsABug(t *testing.T) {
	w := oneColumn(t, column.Text, column.Text)
	other := []Column{Int64("c")}
	if err := w.Batch(column.NewBatch(other).Record(column.ArrowSchema(other))); fail.ClassOf(err) != fail.Bug {
		t.Errorf("a batch of other types: got %v", err)
	}
	fields := []Column{Int64("a"), Int64("b")}
	w, _ = newWriter(t.Context(), Columns(fields...), fields, &pluginv1.ReadRequest{}, new(atomic.Int64), nil)
	if w.Value(0, 1); fail.ClassOf(w.EndRows()) != fail.Bug {
		t.Errorf("half a row: got %v", w.EndRows())
	}
}
