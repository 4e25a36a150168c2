package parquet

import (
	"bytes"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/rivet-export/rivet/sdk/column"
)

// workspace is what a writer's columns share.
type workspace struct {
	pages                        pipeline
	mask, plain, encoded, packed []byte
}

// columnWriter turns a column's values into the pages of one chunk after another.
type columnWriter struct {
	leaf
	*workspace
	pageLimit, dictionaryLimit int

	choice choice
	page   openPage
	// indexing is whether the open page holds indices into dictionary.
	indexing   bool
	dictionary dictionary
	// cited is how much of the dictionary the finished pages need.
	cited struct{ count, bytes int }

	chunk         chunk
	encodings     []format.Encoding
	bounds        bounds
	slots, values int64
}

// startChunk drops whatever the column holds.
func (c *columnWriter) startChunk() {
	c.page.reset(c.pageLimit)
	c.chunk.reset()
	c.encodings, c.bounds.seen, c.slots, c.values = append(c.encodings[:0], format.RLE), false, 0, 0
	c.cited.count, c.cited.bytes = 0, 0
	if c.indexing = c.physical != format.Boolean && (c.choice.dictionary || !c.choice.made); c.indexing {
		c.dictionary.width = c.width
		c.dictionary.reset()
	}
}

func (c *columnWriter) add(v *column.Vector, from, to int) error {
	if !c.isList() {
		mask := maskOf(&c.mask, v, from, to)
		if err := c.page.addFlatLevels(&c.leaf, to-from, mask); err != nil {
			return err
		}
		return c.addValues(v, from, to, mask)
	}
	// Arrow lets elements lie under a NULL list, so take the lists between NULLs.
	for from < to {
		if v.IsNull(from) {
			if c.NotNull {
				return errNull
			}
			c.page.addSlot(0, 0)
			from++
			continue
		}
		end := from + 1
		for end < to && !v.IsNull(end) {
			end++
		}
		first, last := int(v.Offsets[from]), int(v.Offsets[end])
		mask := maskOf(&c.mask, v.Elems, first, last)
		c.page.addListLevels(&c.leaf, v, from, end, mask)
		if err := c.addValues(v.Elems, first, last, mask); err != nil {
			return err
		}
		from = end
	}
	return nil
}

func (c *columnWriter) addValues(v *column.Vector, from, to int, mask []byte) (err error) {
	p := &c.page
	p.values += to - from - bytes.Count(mask, []byte{0})
	switch {
	case !c.indexing:
		p.plain, err = c.appendPlain(p.plain, v, from, to, mask)
	case c.physical == format.ByteArray:
		p.indices = c.dictionary.indexByteArrays(p.indices, v, from, to, mask)
	default:
		if c.plain, err = c.appendPlain(c.plain[:0], v, from, to, mask); err == nil {
			p.indices = c.dictionary.indexPlain(p.indices, c.plain)
		}
	}
	return err
}

// checkpoint reviews the encoding, and cuts a page if it is full or flush is set.
func (c *columnWriter) checkpoint(flush bool) error {
	if c.indexing {
		overflows := c.dictionary.size() > c.dictionaryLimit
		due := flush || overflows || c.page.values >= trialValues || c.page.size() >= c.pageLimit
		if !c.choice.made && due && c.page.values > 0 {
			if err := c.choose(); err != nil {
				return err
			}
		}
		if overflows || c.choice.made && !c.choice.dictionary {
			if err := c.stopIndexing(); err != nil {
				return err
			}
		}
	}
	if c.page.slots > 0 && (flush || c.page.size() >= c.pageLimit) {
		return c.cutPage()
	}
	return nil
}

// stopIndexing writes the rest of the chunk without the dictionary.
func (c *columnWriter) stopIndexing() (err error) {
	// Long values that repeat could take far more room written out than the page may have.
	size := 0
	for _, i := range c.page.indices {
		size += len(c.dictionary.entry(i))
	}
	if size > 2*(c.pageLimit+len(c.dictionary.plain)) {
		err = c.cutPage()
	}
	c.page.plain = c.dictionary.appendEntries(c.page.plain, c.page.indices)
	c.indexing, c.page.indices = false, nil
	if err == nil {
		err = c.cutDictionary()
	}
	c.dictionary = dictionary{}
	return err
}

func (c *columnWriter) cutPage() (err error) {
	p, encoding := &c.page, format.Plain
	job, err := c.pages.next()
	if err != nil {
		return err
	}
	if job.body, err = p.appendLevels(job.body, &c.leaf, &c.encoded); err != nil {
		return err
	}
	c.bounds.observe(&c.leaf, p.plain)
	switch {
	case c.indexing:
		encoding = format.RLEDictionary
		c.cited.count, c.cited.bytes = c.dictionary.count, len(c.dictionary.plain)
		c.encoded, err = indexEncoding.EncodeInt32(c.encoded, p.indices)
		job.body = append(job.body, c.encoded...)
	case c.physical == format.Boolean:
		job.body = appendPacked(job.body, p.plain)
	case c.choice.delta:
		encoding = format.DeltaBinaryPacked
		c.encoded, err = c.encodeDelta(c.encoded, p.plain)
		job.body = append(job.body, c.encoded...)
	default:
		job.body = append(job.body, p.plain...)
	}
	if err != nil {
		return err
	}
	job.header = pageHeader{Type: format.DataPage, Data: thrift.New(dataHeader{
		Slots: int32(p.slots), Encoding: encoding, DefinitionEncoding: format.RLE, RepetitionEncoding: format.RLE,
	})}
	c.uses(encoding)
	c.slots, c.values = c.slots+int64(p.slots), c.values+int64(p.values)
	p.reset(c.pageLimit)
	return c.pages.start(job, &c.chunk)
}

// cutDictionary writes the dictionary page, if any data page needs one.
func (c *columnWriter) cutDictionary() error {
	if !slices.Contains(c.encodings, format.RLEDictionary) {
		return nil
	}
	job, err := c.pages.next()
	if err != nil {
		return err
	}
	job.body = append(job.body, c.dictionary.plain[:c.cited.bytes]...)
	job.header = pageHeader{Type: format.DictionaryPage, Dictionary: thrift.New(format.DictionaryPageHeader{
		NumValues: int32(c.cited.count), Encoding: format.Plain,
	})}
	c.uses(format.Plain)
	c.bounds.observe(&c.leaf, job.body)
	return c.pages.start(job, &c.chunk)
}

func (c *columnWriter) uses(e format.Encoding) {
	if !slices.Contains(c.encodings, e) {
		c.encodings = append(c.encodings, e)
	}
}

// endChunk sends the chunk's last pages to be compressed.
func (c *columnWriter) endChunk() error {
	if err := c.checkpoint(true); err != nil || !c.indexing {
		return err
	}
	return c.cutDictionary()
}

// pendingBytes is what the column has yet to send to be compressed.
func (c *columnWriter) pendingBytes() int {
	if c.indexing {
		return c.page.size() + len(c.dictionary.plain)
	}
	return c.page.size()
}

// metadata describes the ended chunk, which is written at offset.
func (c *columnWriter) metadata(codec format.CompressionCodec, offset int64) format.ColumnChunk {
	m := format.ColumnMetaData{
		Type: c.physical, Encoding: c.encodings, PathInSchema: c.path(), Codec: codec, NumValues: c.slots,
		TotalUncompressedSize: c.chunk.uncompressedBytes, TotalCompressedSize: c.chunk.storedBytes,
		DataPageOffset: offset + c.chunk.dictionary.size,
	}
	if c.chunk.dictionary.size > 0 {
		m.DictionaryPageOffset = offset
	}
	m.Statistics.NullCount = c.slots - c.values
	m.Statistics.MinValue, m.Statistics.MaxValue = c.bounds.written(&c.leaf)
	return format.ColumnChunk{MetaData: m}
}
