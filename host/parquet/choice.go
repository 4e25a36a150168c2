package parquet

import "errors"

const (
	// trialValues is enough of a column to judge it by.
	trialValues = 4096
	// sampleValues of those are encoded each way and compressed.
	sampleValues = 2048
	// groupsPerChoice is how many row groups a choice stands for.
	groupsPerChoice = 8
)

// choice is how a column is encoded. A column starts with a dictionary, on trial.
type choice struct {
	made       bool
	dictionary bool
	// delta replaces PLAIN, wherever the dictionary is not used.
	delta bool
}

// choose judges the column by its open page, which holds indices.
func (c *columnWriter) choose() error {
	d, indices := &c.dictionary, c.page.indices
	c.choice = choice{made: true, dictionary: 10*d.count <= 9*len(indices)}
	if !c.isInteger() {
		return nil
	}
	var failed error
	cost := func(encoded []byte, err error) int {
		failed = errors.Join(failed, err)
		c.packed, err = c.pages.codec.Compress(c.packed, encoded)
		failed = errors.Join(failed, err)
		return len(c.packed)
	}
	sample := indices[max(len(indices)-sampleValues, 0):]
	c.plain = d.appendEntries(c.plain[:0], sample)
	plain, delta := cost(c.plain, nil), cost(c.encodeDelta(c.encoded, c.plain))
	// Delta wins a near tie: it is quicker to compress, and never far the worse.
	c.choice.delta = delta <= plain+plain/8+32
	if c.choice.dictionary {
		// Later pages will share the cost of the entries.
		entries := len(d.plain) * len(sample) / len(indices) / 4
		c.choice.dictionary = cost(indexEncoding.EncodeInt32(c.encoded, sample))+entries < min(plain, delta)
	}
	return failed
}
