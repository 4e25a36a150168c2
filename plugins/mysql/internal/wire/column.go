package wire

// Type is a column's type on the wire.
type Type byte

// The types that are not plain strings.
const (
	Tiny      Type = 1
	Short     Type = 2
	Long      Type = 3
	Float     Type = 4
	Double    Type = 5
	Null      Type = 6
	Timestamp Type = 7
	LongLong  Type = 8
	Int24     Type = 9
	Date      Type = 10
	Time      Type = 11
	DateTime  Type = 12
	Year      Type = 13
	Bit       Type = 16
	Vector    Type = 242
	JSON      Type = 245
	Decimal   Type = 246
	Enum      Type = 247
	Set       Type = 248
	String    Type = 254
	Geometry  Type = 255
)

// Width is the size of each value of t, or 0 if a length comes first.
func (t Type) Width() int {
	switch t {
	case Tiny:
		return 1
	case Short, Year:
		return 2
	case Long, Int24, Float:
		return 4
	case LongLong, Double:
		return 8
	}
	return 0
}

// Column describes a column of a result.
type Column struct {
	Name string
	Type Type
	// Length is the display width, and Decimals the digits after the point.
	Length, Decimals           int
	Unsigned, ZeroFill, Binary bool
	// Origin is the table's column that it shows, if any.
	Origin Origin
}

// Origin names a column of a table.
type Origin struct{ Database, Table, Column string }

func parseColumn(payload []byte) (c Column, ok bool) {
	const (
		binaryCharset = 63
		unsignedFlag  = 1 << 5
		zeroFillFlag  = 1 << 6
		enumFlag      = 1 << 8
		setFlag       = 1 << 11
	)
	r := reader{rest: payload}
	r.text() // the catalog
	c.Origin.Database = r.text()
	r.text() // the table's alias
	c.Origin.Table, c.Name, c.Origin.Column = r.text(), r.text(), r.text()
	r.take(1)
	c.Binary, c.Length, c.Type = r.fixed(2) == binaryCharset, int(r.fixed(4)), Type(r.fixed(1))
	flags := r.fixed(2)
	c.Unsigned, c.ZeroFill, c.Decimals = flags&unsignedFlag != 0, flags&zeroFillFlag != 0, int(r.fixed(1))
	if c.Type == String && flags&enumFlag != 0 {
		c.Type = Enum
	} else if c.Type == String && flags&setFlag != 0 {
		c.Type = Set
	}
	return c, !r.short
}

// Length reads a length-encoded integer, and gives its size. That is 0 if b does not start with one.
func Length(b []byte) (n uint64, size int) {
	switch {
	case len(b) == 0 || b[0] == 0xFB || b[0] == 0xFF:
		return 0, 0
	case b[0] < 0xFB:
		return uint64(b[0]), 1
	}
	if size = [...]int{3, 4, 9}[b[0]-0xFC]; len(b) < size {
		return 0, 0
	}
	return Uint(b[1:size]), size
}

// Uint reads a little-endian number of up to 8 bytes.
func Uint(b []byte) (n uint64) {
	for i, c := range b {
		n |= uint64(c) << (8 * i)
	}
	return n
}

// reader consumes a packet. Once it has run out, short stays set.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) take(n int) (taken []byte) {
	if n < 0 || n > len(r.rest) {
		r.short = true
		return nil
	}
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

func (r *reader) fixed(size int) uint64 { return Uint(r.take(size)) }

func (r *reader) length() int {
	n, size := Length(r.rest)
	r.rest, r.short = r.rest[size:], r.short || size == 0
	return int(n)
}

func (r *reader) text() string { return string(r.take(r.length())) }
