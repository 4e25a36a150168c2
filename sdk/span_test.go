package sdk_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/sdk"
)

var idKey = sdk.Key{Columns: []string{"id"}}

func TestASpanHoldsWhatEveryRangeAllows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, last := rapid.Int64Range(-9, 9).Draw(t, "first"), rapid.Int64Range(-9, 9).Draw(t, "last")
		var want []int64
		for n := first; n <= last; n++ {
			want = append(want, n)
		}
		bound := func(inwards float64) *sdk.Bound {
			if rapid.Bool().Draw(t, "open") {
				return nil
			}
			limit, inclusive := float64(rapid.IntRange(-24, 24).Draw(t, "halves"))/2, rapid.Bool().Draw(t, "inclusive")
			want = slices.DeleteFunc(want, func(n int64) bool {
				margin := inwards * (float64(n) - limit)
				return margin < 0 || margin == 0 && !inclusive
			})
			return &sdk.Bound{Values: []string{fmt.Sprint(limit)}, Inclusive: inclusive}
		}
		var q sdk.Query
		for range rapid.IntRange(0, 3).Draw(t, "ranges") {
			q = q.Within(sdk.Range{Key: idKey, Lower: bound(1), Upper: bound(-1)})
		}
		span, err := sdk.SpanOf(q, "id", first, last)
		if got := slices.Collect(span.All()); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v, want %v", got, err, want)
		}
		for i, n := range want {
			up, down := span.Key(int64(i), false), span.Key(int64(len(want)-1-i), true)
			if key := []string{fmt.Sprint(n)}; !slices.Equal(up, key) || !slices.Equal(down, key) {
				t.Fatalf("key %d is %v and %v, want %v", i, up, down, key)
			}
		}
		if key := span.Key(int64(len(want)), false); key != nil {
			t.Fatalf("got %v past the end", key)
		}
	})
}

func TestSpanEdges(t *testing.T) {
	above := func(value string) sdk.Range { return sdk.Range{Key: idKey, Lower: &sdk.Bound{Values: []string{value}}} }
	for _, c := range []struct {
		r       sdk.Range
		want    []int64
		problem string
	}{
		{above("9223372036854775806"), []int64{math.MaxInt64}, ""},
		{above("9223372036854775807"), nil, ""},
		{above("99999999999999999999"), nil, ""},
		{sdk.Range{Key: idKey, Nulls: sdk.OnlyNulls}, nil, ""},
		{above("soon"), nil, "not a number"},
		{sdk.Range{Key: sdk.Key{Columns: []string{"name"}}}, nil, `use "id" as`},
	} {
		span, err := sdk.SpanOf(sdk.Query{}.Within(c.r), "id", math.MinInt64, math.MaxInt64)
		if got := slices.Collect(span.All()); !slices.Equal(got, c.want) || (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%+v: got %v, %v", c.r, got, err)
		}
	}
}
