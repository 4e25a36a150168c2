package quality

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/rivet-export/rivet/host/rowhash"
	"github.com/rivet-export/rivet/host/spill"
	"github.com/rivet-export/rivet/sdk/column"
)

// Unique looks for repeated values in some columns, each on its own, in flat memory.
// As in SQL, NULLs do not repeat. It is not safe for concurrent use.
type Unique struct {
	fields    []column.Field
	positions []int
	limit     int64
	tracked   []int64
	digesters []*rowhash.Digester
	digests   []xxh3.Uint128
	sorter    *spill.Sorter
}

// One sorter serves all columns: a hash's low bits are its column's number.
const columnBits = 0xFFFF

// NewUnique watches the fields at positions, for at most limit values each; 0 is no limit.
func NewUnique(scratch string, fields []column.Field, positions []int, limit int64) *Unique {
	u := &Unique{fields: fields, positions: positions, limit: limit, tracked: make([]int64, len(positions)), sorter: spill.NewSorter(scratch)}
	for _, position := range positions {
		u.digesters = append(u.digesters, rowhash.NewDigester([]int{position}))
	}
	return u
}

// Add takes the values of b.
func (u *Unique) Add(b column.Batch) error {
	for i, position := range u.positions {
		u.digests = u.digesters[i].Append(u.digests[:0], b, 0, b.Rows())
		for row, h := range u.digests {
			if b[position].IsNull(row) {
				continue
			}
			h.Lo = h.Lo&^columnBits | uint64(i)
			if err := u.track(h); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *Unique) track(h xxh3.Uint128) error {
	tracked := &u.tracked[h.Lo&columnBits]
	if u.limit > 0 && *tracked >= u.limit {
		return nil
	}
	*tracked++
	return u.sorter.Add(h)
}

// Hashes is the values taken so far.
func (u *Unique) Hashes() spill.Hashes { return u.sorter.Sorted() }

// Merge takes the Hashes of a Unique that watches the same columns.
func (u *Unique) Merge(hashes spill.Hashes) error {
	for h, err := range hashes {
		if err == nil {
			err = u.track(h)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Capped reports whether the limit was reached, so that later values went unchecked.
func (u *Unique) Capped() bool { return u.limit > 0 && slices.Contains(u.tracked, u.limit) }

// Judge lists the columns that have repeats.
func (u *Unique) Judge() (issues []string, err error) {
	repeats := make([]int64, len(u.positions))
	var previous xxh3.Uint128
	for h, err := range u.Hashes() {
		if err != nil {
			return nil, err
		}
		if h == previous {
			repeats[h.Lo&columnBits]++
		}
		previous = h
	}
	for i, n := range repeats {
		if n > 0 {
			issues = append(issues, fmt.Sprintf("column %q of unique_columns has %d duplicate values", u.fields[u.positions[i]].Name, n))
		}
	}
	return issues, nil
}

// Close frees the scratch space.
func (u *Unique) Close() { _ = u.sorter.Close() }
