package main

import (
	"encoding/binary"
	"slices"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func FuzzAppendUTF8(f *testing.F) {
	for _, seed := range []string{"", "a\x00b\x00c\x00d\x00\xe9\x00", "\x3d\xd8\x00\xde", "\x3d\xd8a\x00", "\x00\xde\x3d\xd8", "\xfd\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = binary.LittleEndian.Uint16(data[2*i:])
		}
		want := utf16.Decode(units)
		got, paired := appendUTF8(nil, data)
		if paired != slices.Equal(utf16.Encode(want), units) || paired != utf8.Valid(got) || paired && string(got) != string(want) {
			t.Errorf("%x gave %q, paired: %t", units, got, paired)
		}
	})
}
