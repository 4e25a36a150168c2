package tdstest

import (
	"math"
	"math/big"
	"slices"
	"time"
)

// The data types of MS-TDS 2.2.5.4.
const (
	imageType     = 0x22
	guidType      = 0x24
	intType       = 0x26
	dateType      = 0x28
	timeType      = 0x29
	datetime2Type = 0x2A
	offsetType    = 0x2B
	bitType       = 0x68
	decimalType   = 0x6A
	floatType     = 0x6D
	moneyType     = 0x6E
	datetimeType  = 0x6F
	varbinaryType = 0xA5
	binaryType    = 0xAD
	nvarcharType  = 0xE7

	maxLength = 0xFFFF
	day       = 24 * time.Hour
)

// fixedInfo is the TYPE_INFO of the types that have no arguments: an id and a size.
var fixedInfo = map[string][]byte{
	"bit": {bitType, 1}, "tinyint": {intType, 1}, "smallint": {intType, 2}, "int": {intType, 4}, "bigint": {intType, 8},
	"real": {floatType, 4}, "float": {floatType, 8}, "smallmoney": {moneyType, 4}, "money": {moneyType, 8},
	"smalldatetime": {datetimeType, 4}, "datetime": {datetimeType, 8}, "date": {dateType}, "uniqueidentifier": {guidType, 16},
	"timestamp": {binaryType, 8, 0}, "image": {imageType, 0xFF, 0xFF, 0xFF, 0x7F, 1, 1, 0, 't', 0},
}

var scaledTypes = map[string]byte{"time": timeType, "datetime2": datetime2Type, "datetimeoffset": offsetType}

func (t Type) info() []byte {
	name, size := t.Name(), t.argument(0)
	switch {
	case fixedInfo[name] != nil:
		return fixedInfo[name]
	case scaledTypes[name] != 0:
		return []byte{scaledTypes[name], byte(size)}
	case t.family() == "decimal":
		return []byte{decimalType, 17, byte(size), byte(t.argument(1))}
	case t == "varbinary(max)":
		return appendUint([]byte{varbinaryType}, maxLength, 2)
	case t.family() == "varbinary":
		return appendUint([]byte{varbinaryType}, uint64(size), 2)
	case name != "nvarchar" || size == 0:
		unscripted("a result cannot have the type %s", t)
	}
	return append(appendUint([]byte{nvarcharType}, uint64(2*size), 2), 0x09, 0x04, 0xD0, 0x00, 0x34)
}

func columnsOf(columns []Column) []byte {
	b := appendUint([]byte{columnsToken}, uint64(len(columns)), 2)
	for _, c := range columns {
		const userType, nullable = 0, 1
		b = appendString(append(appendUint(appendUint(b, userType, 4), nullable, 2), c.Type.info()...), c.Name, 1)
	}
	return b
}

func appendRow(b []byte, columns []Column, row []any) []byte {
	nulls, token := make([]byte, (len(row)+7)/8), byte(rowToken)
	for i, value := range row {
		if value == nil {
			nulls[i/8] |= 1 << (i % 8)
			token = sparseRowToken
		}
	}
	if b = append(b, token); token == sparseRowToken {
		b = append(b, nulls...)
	}
	for i, value := range row {
		if value != nil {
			b = appendValue(b, columns[i].Type, value)
		}
	}
	return b
}

func appendValue(b []byte, t Type, value any) []byte {
	if text, ok := value.(string); ok {
		value = toUTF16(text)
	}
	data, isBytes := value.([]byte)
	switch {
	case !isBytes:
		data = encode(t, value)
		return append(append(b, byte(len(data))), data...)
	case t == "image":
		const pointer, timestamp = 16, 8
		b = append(append(b, pointer), make([]byte, pointer+timestamp)...)
		return append(appendUint(b, uint64(len(data)), 4), data...)
	case t == "varbinary(max)":
		b = appendUint(b, uint64(len(data)), 8)
		// An odd size cuts characters in two.
		for chunk := range slices.Chunk(data, 4001) {
			b = append(appendUint(b, uint64(len(chunk)), 4), chunk...)
		}
		return appendUint(b, 0, 4)
	}
	return append(appendUint(b, uint64(len(data)), 2), data...)
}

func encode(t Type, value any) []byte {
	info := t.info()
	switch x := value.(type) {
	case bool:
		return map[bool][]byte{false: {0}, true: {1}}[x]
	case int64:
		return appendUint(nil, uint64(x), int(info[1]))
	case float64:
		if t == "real" {
			return le.AppendUint32(nil, math.Float32bits(float32(x)))
		}
		return le.AppendUint64(nil, math.Float64bits(x))
	case [16]byte:
		stored := swapGUID(x)
		return stored[:]
	case *big.Rat:
		return encodeExact(info, x)
	}
	return encodeTime(info, value.(time.Time))
}

func encodeExact(info []byte, x *big.Rat) []byte {
	scale := int64(4)
	if info[0] == decimalType {
		scale = int64(info[3])
	}
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(scale), nil)
	n.Quo(n.Mul(n, x.Num()), x.Denom())
	switch {
	case info[0] == decimalType:
		b := append(n.FillBytes(make([]byte, 16)), byte(min(n.Sign()+1, 1)))
		slices.Reverse(b)
		return b
	case info[1] == 4:
		return appendUint(nil, uint64(n.Int64()), 4)
	}
	return appendUint(appendUint(nil, uint64(n.Int64()>>32), 4), uint64(n.Int64()), 4)
}

var year1900 = time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC)

func ticksOf(d time.Duration) int64 { return int64((d*300 + time.Second/2) / time.Second) }

func unitOf(scale byte) time.Duration { return time.Second / time.Duration(math.Pow10(int(scale))) }

func clockSize(scale byte) int { return [...]int{3, 3, 3, 4, 4, 5, 5, 5}[scale] }

func encodeTime(info []byte, t time.Time) (b []byte) {
	midnight := t.Truncate(day)
	clock := t.Sub(midnight)
	daysSince := func(origin time.Time) uint64 { return uint64((midnight.Unix() - origin.Unix()) / 86400) }
	switch {
	case info[0] == datetimeType && info[1] == 4:
		return appendUint(appendUint(nil, daysSince(year1900), 2), uint64(clock/time.Minute), 2)
	case info[0] == datetimeType:
		return appendUint(appendUint(nil, daysSince(year1900), 4), uint64(ticksOf(clock)), 4)
	case info[0] != dateType:
		b = appendUint(b, uint64(clock/unitOf(info[1])), clockSize(info[1]))
	}
	if info[0] != timeType {
		b = appendUint(b, daysSince(time.Time{}), 3)
	}
	if _, offset := t.Zone(); info[0] == offsetType {
		b = appendUint(b, uint64(offset/60), 2)
	}
	return b
}
