package state

import "github.com/rivet-export/rivet/host/spill"

const (
	overlapKind = "overlap"
	uniqueKind  = "unique"
	repairKind  = "repair"
)

// HashKey names one stored multiset of hashes.
type HashKey struct {
	kind, owner string
	item        int
}

// Overlap is the delivered rows that the next incremental run of export reads again.
func Overlap(export string) HashKey { return HashKey{kind: overlapKind, owner: export} }

// UniqueValues is the values of quality.unique_columns in one chunk.
func UniqueValues(runID string, chunk int) HashKey { return HashKey{uniqueKind, runID, chunk} }

// RepairedValues is what UniqueValues becomes if a repair of the chunk commits.
func RepairedValues(runID string, chunk int) HashKey { return HashKey{repairKind, runID, chunk} }

// MoveHashes puts one multiset in the place of another.
func (tx *Tx) MoveHashes(from, to HashKey) {
	tx.PutHashes(to, nil)
	tx.exec(`UPDATE hash_block SET kind = ?, owner = ?, item = ? WHERE kind = ? AND owner = ? AND item = ?`, to.kind, to.owner, to.item, from.kind, from.owner, from.item)
}

// Hashes reads a multiset, a block at a time.
func (db *DB) Hashes(key HashKey) spill.Hashes {
	return spill.Decode(func(yield func([]byte, error) bool) {
		for seq := 0; ; seq++ {
			block, err := first(list(db, itself[[]byte], `SELECT block FROM hash_block WHERE kind = ? AND owner = ? AND item = ? AND seq = ?`, key.kind, key.owner, key.item, seq))
			if err != nil {
				yield(nil, err)
			}
			if block == nil || !yield(*block, nil) {
				return
			}
		}
	})
}

// PutHashes replaces a multiset. A nil sequence is empty.
func (tx *Tx) PutHashes(key HashKey, sorted spill.Hashes) {
	tx.exec(`DELETE FROM hash_block WHERE kind = ? AND owner = ? AND item = ?`, key.kind, key.owner, key.item)
	if sorted == nil {
		return
	}
	seq := 0
	for block, err := range spill.Encode(sorted) {
		tx.Fail(err)
		if tx.exec(`INSERT INTO hash_block VALUES (?, ?, ?, ?, ?)`, key.kind, key.owner, key.item, seq, block); tx.err != nil {
			return
		}
		seq++
	}
}
