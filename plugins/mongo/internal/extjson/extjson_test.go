package extjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"pgregory.net/rapid"
)

func marshal(t rapid.TB, document any) []byte {
	raw, err := bson.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func one(value any) bson.D { return bson.D{{Key: "v", Value: value}} }

// driverErrs covers two faults of the driver: it does not escape the name in a DBPointer,
// and it takes the length of an empty binary of subtype 2 for its content.
func driverErrs(text []byte) bool {
	has := func(part string) bool { return bytes.Contains(text, []byte(part)) }
	return has(`"$dbPointer"`) && has(`\`) || has(`"base64":"","subType":"02"`)
}

func agreesWithDriver(t rapid.TB, raw []byte) {
	for _, canonical := range []bool{false, true} {
		got, flaws, err := Append([]byte("0"), bson.TypeEmbeddedDocument, raw, canonical)
		if err != nil {
			if string(got) != "0" {
				t.Fatalf("a failure left %q", got)
			}
			return
		}
		got = got[1:]
		if !json.Valid(got) || utf8.Valid(got) == (flaws&InvalidUTF8 != 0) {
			t.Fatalf("%x gave %q with the flaws %b", raw, got, flaws)
		}
		if flaws != 0 || driverErrs(got) {
			return
		}
		want, err := bson.MarshalExtJSON(bson.Raw(raw[:length(raw)]), canonical, false)
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%x:\n got %s\nwant %s, %v", raw, got, want, err)
		}
	}
}

func drawValue(t *rapid.T, depth int) any {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("ab !#[]\"\\\x00\x1f\x7f\n\u2028é"))))
	name := rapid.StringMatching(`[^\x00]{0,12}`)
	id := func() bson.ObjectID { return bson.ObjectID(rapid.SliceOfN(rapid.Byte(), 12, 12).Draw(t, "id")) }
	document := func() (d bson.D) {
		d = bson.D{}
		for range rapid.IntRange(0, 3).Draw(t, "fields") {
			d = append(d, bson.E{Key: name.Draw(t, "key"), Value: drawValue(t, depth+1)})
		}
		return d
	}
	kinds := []func() any{
		func() any { return text.Draw(t, "text") },
		func() any { return rapid.Int32().Draw(t, "int") },
		func() any { return rapid.Int64().Draw(t, "long") },
		func() any { return rapid.Float64().Draw(t, "double") },
		func() any { return float64(rapid.Int32().Draw(t, "cents")) / 100 },
		func() any { return bson.DateTime(rapid.Int64().Draw(t, "date")) },
		func() any { return bson.DateTime(rapid.Int64Range(0, 3e13).Draw(t, "date") * 10) },
		func() any { return bson.NewDecimal128(rapid.Uint64().Draw(t, "high"), rapid.Uint64().Draw(t, "low")) },
		func() any {
			high := rapid.Uint64Range(6176-45, 6176+3).Draw(t, "exponent")<<49 | rapid.Uint64Range(0, 1<<48).Draw(t, "high")
			return bson.NewDecimal128(high|rapid.Uint64Range(0, 1).Draw(t, "sign")<<63, rapid.Uint64().Draw(t, "low"))
		},
		func() any {
			return bson.Binary{Subtype: rapid.Byte().Draw(t, "subtype"), Data: rapid.SliceOf(rapid.Byte()).Draw(t, "data")}
		},
		func() any { return id() },
		func() any { return bson.Timestamp{T: rapid.Uint32().Draw(t, "t"), I: rapid.Uint32().Draw(t, "i")} },
		func() any { return bson.Regex{Pattern: name.Draw(t, "pattern"), Options: name.Draw(t, "options")} },
		func() any { return bson.Symbol(text.Draw(t, "symbol")) },
		func() any { return bson.JavaScript(text.Draw(t, "code")) },
		func() any { return bson.DBPointer{DB: "a.b", Pointer: id()} },
		func() any { return rapid.SampledFrom(edges).Draw(t, "edge") },
	}
	if depth < 4 {
		kinds = append(kinds,
			func() any { return document() },
			func() any { return bson.A{drawValue(t, depth+1), document(), bson.A{}} },
			func() any { return bson.CodeWithScope{Code: "f()", Scope: document()} })
	}
	return kinds[rapid.IntRange(0, len(kinds)-1).Draw(t, "kind")]()
}

var edges = bson.A{
	nil, true, false, bson.MinKey{}, bson.MaxKey{}, bson.Undefined{}, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1),
	999999.0, 1e6, 1e21, 1e-5, bson.DateTime(-1), bson.DateTime(0), bson.DateTime(253402300799999), bson.DateTime(253402300800000),
	bson.NewDecimal128(0x7C<<56, 0), bson.NewDecimal128(0xF8<<56, 0), bson.NewDecimal128(0x6C10<<48, 5),
}

func TestEveryTypeAgreesWithTheDriver(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			raw := marshal(t, one(drawValue(t, 0)))
			if _, _, err := Append(nil, bson.TypeEmbeddedDocument, raw, false); err != nil {
				t.Fatal(err)
			}
			agreesWithDriver(t, raw)
		}
	})
}

func FuzzAgainstTheDriver(f *testing.F) {
	f.Add(marshal(f, order))
	for _, value := range edges {
		f.Add(marshal(f, one(value)))
	}
	for seed := range 100 {
		f.Add(marshal(f, rapid.Custom(func(t *rapid.T) bson.D { return one(drawValue(t, 0)) }).Example(seed)))
	}
	f.Fuzz(func(t *testing.T, raw []byte) { agreesWithDriver(t, raw) })
}

func TestSpellingsAndFlaws(t *testing.T) {
	for _, c := range []struct {
		value any
		want  string
		flaws Flaws
	}{
		{"a\xffb\n", "\"a\xffb\\n\"", InvalidUTF8},
		{bson.D{{Key: "\xc3", Value: 1}}, "{\"\xc3\":1}", InvalidUTF8},
		{bson.D{{Key: "$numberLong", Value: "5"}}, `{"$numberLong":"5"}`, Misread},
		{bson.D{{Key: "$ref", Value: "c"}, {Key: "$id", Value: 1}}, `{"$ref":"c","$id":1}`, 0},
		{bson.NewDecimal128(6176<<49|(1<<49-1), 0), `{"$numberDecimal":"10384593717069636810316918948888576"}`, Misread},
		{bson.RawValue{Type: bson.TypeBinary, Value: []byte{1, 0, 0, 0, 2, 'x'}}, `{"$binary":{"base64":"eA==","subType":"02"}}`, Misread},
		{bson.Binary{Subtype: 2}, `{"$binary":{"base64":"","subType":"02"}}`, 0},
		{bson.DBPointer{DB: `a"b`}, `{"$dbPointer":{"$ref":"a\"b","$id":{"$oid":"000000000000000000000000"}}}`, 0},
		{bson.RawValue{Type: bson.TypeRegex, Value: []byte("a\x00si\x00")}, `{"$regularExpression":{"pattern":"a","options":"is"}}`, 0},
	} {
		value := bson.Raw(marshal(t, one(c.value))).Lookup("v")
		if got, flaws, err := Append(nil, value.Type, value.Value, false); err != nil || !strings.HasPrefix(string(got), c.want) || flaws != c.flaws {
			t.Errorf("got %s, %b, %v; want %s, %b", got, flaws, err, c.want, c.flaws)
		}
	}
}

func TestEachByteAtEachPlaceOfAWord(t *testing.T) {
	for place := range 20 {
		for b := range 256 {
			text := bytes.Repeat([]byte("x"), 20)
			text[place] = byte(b)
			want := len(text)
			if b < ' ' || b == '"' || b == '\\' || b >= utf8.RuneSelf {
				want = place
			}
			if got := plainPrefix(text); got != want {
				t.Fatalf("%q has %d plain bytes, not %d", text, want, got)
			}
			agreesWithDriver(t, marshal(t, one(string(text))))
			agreesWithDriver(t, marshal(t, one("é\u2029"+string(text)+"—")))
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	document := bson.D{}
	for range MaxDepth - 1 {
		document = one(document)
	}
	agreesWithDriver(t, marshal(t, document))
	_, _, atLimit := Append(nil, bson.TypeEmbeddedDocument, marshal(t, document), false)
	_, _, beyond := Append(nil, bson.TypeEmbeddedDocument, marshal(t, one(document)), false)
	if atLimit != nil || !errors.Is(beyond, ErrTooDeep) {
		t.Errorf("got %v at the limit, and %v beyond it", atLimit, beyond)
	}
}

func TestACutDocumentIsMalformed(t *testing.T) {
	raw := marshal(t, order)
	for n := range raw {
		if _, _, err := Append(nil, bson.TypeEmbeddedDocument, raw[:n], false); !errors.Is(err, ErrMalformed) {
			t.Fatalf("%d bytes gave %v", n, err)
		}
	}
}

var order = bson.D{
	{Key: "_id", Value: bson.ObjectID{1, 2, 3}}, {Key: "user_id", Value: int64(48213)}, {Key: "product", Value: "MacBook Pro 16\""},
	{Key: "quantity", Value: 3}, {Key: "price", Value: bson.NewDecimal128(6174<<49, 249999)}, {Key: "weight", Value: 2.15},
	{Key: "status", Value: "shipped"}, {Key: "notes", Value: nil}, {Key: "tags", Value: bson.A{"gift", "express"}},
	{Key: "ordered_at", Value: bson.DateTime(1709168523120)}, {Key: "updated_at", Value: bson.DateTime(1709168599000)},
}

func TestNothingIsAllocated(t *testing.T) {
	raw, out := marshal(t, order), make([]byte, 0, 1024)
	if n := testing.AllocsPerRun(10, func() { _, _, _ = Append(out, bson.TypeEmbeddedDocument, raw, false) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkAppend(b *testing.B) {
	for name, document := range map[string]bson.D{
		"order":    order,
		"prose":    one(strings.Repeat(strings.Repeat("Lorem ipsum dolor sit amet, consectetur. ", 12)+"\n", 8)),
		"cyrillic": one(strings.Repeat("Съешь же ещё этих мягких французских булок. ", 50)),
	} {
		raw := marshal(b, document)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(raw)))
			var out []byte
			for b.Loop() {
				out, _, _ = Append(out[:0], bson.TypeEmbeddedDocument, raw, false)
			}
		})
		b.Run(name+"/driver", func(b *testing.B) {
			b.SetBytes(int64(len(raw)))
			for b.Loop() {
				_, _ = bson.MarshalExtJSON(bson.Raw(raw), false, false)
			}
		})
	}
}
