package portal

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/rivet-export/rivet/plugins/postgres/internal/decode"
	"github.com/rivet-export/rivet/plugins/postgres/internal/pgtype"
	"github.com/rivet-export/rivet/sdk/column"
)

const sizeLimit = 1 << 20

var errTooLarge = errors.New("too large")

type writer struct{ throttled bool }

func (writer) FetchRows() int    { return 2 }
func (w writer) Throttled() bool { return w.throttled }
func (writer) EndRows() error    { return nil }

func (writer) CheckSize(_, size int) error {
	if size > sizeLimit {
		return errTooLarge
	}
	return nil
}

func encode(messages ...pgproto3.Message) (b []byte) {
	for _, m := range messages {
		b, _ = m.Encode(b)
	}
	return b
}

// run reads two text columns from what a server might have sent, and counts the fetches asked for.
func run(server io.Reader, out writer) (values string, fetches int, err error) {
	text := pgtype.Type{Type: column.Type{Kind: column.Text}, OID: pgtype.Text}
	batch := column.Batch{column.NewVector(text.Type), column.NewVector(text.Type)}
	var sent bytes.Buffer
	fetch := Fetch{Decoder: decode.New([]pgtype.Type{text, text}, batch, nil, false), Out: out, Expect: func(int) {}}
	err = fetch.Run(struct {
		io.Reader
		io.Writer
	}{server, &sent}, &Buffer{})
	return string(batch[0].Data) + string(batch[1].Data), bytes.Count(sent.Bytes(), encode(&pgproto3.Sync{})), err
}

func row(a, b string) *pgproto3.DataRow {
	return &pgproto3.DataRow{Values: [][]byte{[]byte(a), []byte(b)}}
}

var (
	ready     = &pgproto3.ReadyForQuery{TxStatus: 'T'}
	completed = encode(&pgproto3.CommandComplete{}, ready)
	answer    = slices.Concat(encode(&pgproto3.ParseComplete{}, &pgproto3.BindComplete{}, row("a", "d"), &pgproto3.NoticeResponse{},
		row("b", "e"), &pgproto3.PortalSuspended{}, ready, row("c", "f")), completed)
)

func TestFetchesAheadUnlessThrottled(t *testing.T) {
	values, fetches, err := run(iotest.OneByteReader(bytes.NewReader(answer)), writer{throttled: true})
	if values != "abcdef" || fetches != 2 || err != nil {
		t.Errorf("throttled: %q in %d fetches, %v", values, fetches, err)
	}
	values, fetches, err = run(bytes.NewReader(slices.Concat(answer, completed)), writer{})
	if values != "abcdef" || fetches != 3 || err != nil {
		t.Errorf("ahead: %q in %d fetches, %v", values, fetches, err)
	}
}

func TestACutOffAnswerFails(t *testing.T) {
	for end := range len(answer) {
		if _, _, err := run(bytes.NewReader(answer[:end]), writer{throttled: true}); err == nil {
			t.Errorf("%d bytes of %d passed for a whole answer", end, len(answer))
		}
	}
}

func TestAHugeValueIsRefusedBeforeItArrives(t *testing.T) {
	huge := encode(row("a", string(make([]byte, sizeLimit+1))))
	if _, _, err := run(bytes.NewReader(huge[:20]), writer{}); !errors.Is(err, errTooLarge) {
		t.Error(err)
	}
}

func FuzzMessages(f *testing.F) {
	f.Add(answer)
	f.Add(encode(&pgproto3.ErrorResponse{Code: "57014"}))
	f.Fuzz(func(t *testing.T, b []byte) {
		whole, _, err := run(bytes.NewReader(b), writer{throttled: true})
		if err != nil {
			return
		}
		if pieces, _, err := run(iotest.OneByteReader(bytes.NewReader(b)), writer{throttled: true}); pieces != whole || err != nil {
			t.Fatalf("%q at once, and %q, %v a byte at a time", whole, pieces, err)
		}
	})
}
