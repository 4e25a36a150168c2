package main

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
)

// keyOf is nil for NULL.
func keyOf(id int, key sdk.Key) *int {
	if key.Columns[0] == "id" {
		return &id
	}
	if id%5 == 0 {
		return nil
	}
	return new(id % 7)
}

func (s *source) inRange(id int, r sdk.Range) bool {
	key := keyOf(id, r.Key)
	if key == nil {
		return r.Nulls != sdk.NoNulls && s.Flaw != "loses NULL keys"
	}
	inside := func(b *sdk.Bound, sign int) bool {
		if b == nil {
			return true
		}
		limit, _ := strconv.Atoi(b.Values[0])
		order := sign * cmp.Compare(*key, limit)
		if s.Flaw == "orders numbers as text" {
			order = sign * cmp.Compare(strconv.Itoa(*key), b.Values[0])
		}
		return order > 0 || order == 0 && (b.Inclusive && s.Flaw != "drops a boundary row" || s.Flaw == "repeats a boundary row")
	}
	return r.Nulls != sdk.OnlyNulls && inside(r.Lower, 1) && inside(r.Upper, -1)
}

func (s *source) ids(q sdk.Query) (ids []int) {
	for id := range map[string]int{"large": 2000, "types": 2}[q.Table] {
		if (q.Share == "" || q.Share == strconv.Itoa(id%2)) && !slices.ContainsFunc(q.Ranges, func(r sdk.Range) bool { return !s.inRange(id, r) }) {
			ids = append(ids, id)
		}
	}
	if s.Flaw == "invents a row" && len(ids) == 0 {
		return []int{1}
	}
	return ids
}

func (s *source) readNumbers(q sdk.Query, out *sdk.Writer) error {
	filler := "x"
	if q.Table == "large" {
		filler = strings.Repeat("x", 2500)
	}
	ids := s.ids(q)
	for _, id := range ids {
		tied := keyOf(id, sdk.Key{Columns: []string{"tied"}})
		switch fields := out.Fields(); {
		case s.Flaw == "turns NULL into zero" && tied == nil,
			s.Flaw == "mixes up columns" && fields[0].Name != "id",
			s.Flaw == "misspells text" && len(fields) > 1 && fields[1].Type.Kind == column.Text && tied != nil:
			tied = new(0)
		}
		if s.Flaw == "sends Latin-1" {
			out.Value(0, id)
			out.Value(1, tied)
			out.Vectors()[2].AppendBytes([]byte("caf\xe9"))
			return out.EndRows()
		}
		if err := out.Row(id, tied, filler); err != nil {
			return err
		}
	}
	if s.Flaw == "miscounts" && out.WantsCount() {
		out.SetCount(int64(len(ids) + 1))
	}
	return nil
}

func (s *source) Seek(_ context.Context, q sdk.Query, offset int64, descending bool) ([]string, error) {
	var keys []int
	for _, id := range s.ids(q) {
		keys = append(keys, *keyOf(id, q.Ranges[0].Key))
	}
	if slices.Sort(keys); descending && s.Flaw != "only seeks upwards" {
		slices.Reverse(keys)
	}
	if offset >= int64(len(keys)) {
		return nil, nil
	}
	return []string{strconv.Itoa(keys[offset])}, nil
}

func (s *source) Snapshot(_ context.Context, _ sdk.Query, _ int, hold func(sdk.Shares) error) error {
	if s.Flaw == "overlaps shares" {
		return hold(sdk.Shares{Shares: []string{"0", "1", "1"}})
	}
	return hold(sdk.Shares{Shares: []string{"0", "1"}})
}
