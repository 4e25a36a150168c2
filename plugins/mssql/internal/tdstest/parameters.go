package tdstest

import (
	"fmt"
	"math"
	"time"
)

type parameter struct {
	Type
	value any
}

// readExecuteSQL reads a call of sp_executesql: a statement, declarations and named values.
func readExecuteSQL(s scanner) (sql string, params map[string]parameter) {
	s.take(6) // the procedure's id and the option flags
	params = map[string]parameter{}
	for len(s) > 0 {
		name := fromUTF16(s.take(2 * int(s.uint(1))))
		s.take(1) // status
		if params[name] = readParameter(&s); sql == "" {
			sql = params[name].value.(string)
		}
	}
	return sql, params
}

func readParameter(s *scanner) parameter {
	const collationSize = 5
	id := byte(s.uint(1))
	switch id {
	case nvarcharType:
		return parameter{"nvarchar(max)", fromUTF16(readBytes(s, collationSize))}
	case varbinaryType:
		return parameter{"varbinary(max)", readBytes(s, 0)}
	}
	var sizeOrScale byte
	if id != dateType {
		sizeOrScale = byte(s.uint(1))
	}
	value := scanner(s.take(int(s.uint(1))))
	switch id {
	case bitType:
		return parameter{"bit", value[0] != 0}
	case intType:
		return parameter{"bigint", int64(value.uint(8))}
	case floatType:
		if sizeOrScale == 4 {
			return parameter{"real", float64(math.Float32frombits(le.Uint32(value)))}
		}
		return parameter{"float", math.Float64frombits(le.Uint64(value))}
	case guidType:
		return parameter{"uniqueidentifier", swapGUID([16]byte(value))}
	case datetimeType:
		midnight := year1900.AddDate(0, 0, int(int32(value.uint(4))))
		return parameter{"datetime", midnight.Add(time.Duration(value.uint(4)) * time.Second / 300).Round(time.Millisecond)}
	case dateType:
		return parameter{"date", time.Time{}.AddDate(0, 0, int(value.uint(3)))}
	}
	for name, scaled := range scaledTypes {
		if id == scaled {
			t := time.Time{}.Add(time.Duration(value.uint(clockSize(sizeOrScale))) * unitOf(sizeOrScale))
			if id != timeType {
				t = t.AddDate(0, 0, int(value.uint(3)))
			}
			return parameter{Type(fmt.Sprintf("%s(%d)", name, sizeOrScale)), t}
		}
	}
	panic(fmt.Sprintf("a parameter has the type 0x%X", id))
}

func readBytes(s *scanner, collationSize int) []byte {
	chunked := s.uint(2) == maxLength
	if s.take(collationSize); !chunked {
		return s.take(int(s.uint(2)))
	}
	s.take(8) // the total length
	data := []byte{}
	for size := s.uint(4); size > 0; size = s.uint(4) {
		data = append(data, s.take(int(size))...)
	}
	return data
}
