package decode

import (
	"encoding/binary"
	"fmt"

	"github.com/rivet-export/rivet/plugins/mysql/internal/wire"
)

// A date is a year of two bytes, a month and a day. A clock is an hour, a minute, a second
// and four bytes of microseconds. A TIME is a sign, four bytes of days and a clock. The
// server leaves out the parts at the end that are zero.
const (
	epoch        = 1970 | 1<<16 | 1<<24
	microsPerDay = 86_400_000_000
)

// setDate reports whether the date at the start of cell is in the calendar.
func (f *field) setDate(cell []byte) bool {
	date := binary.LittleEndian.Uint32(cell)
	return date == f.date || f.changeDate(date)
}

var daysBefore = [...]uint32{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

func (f *field) changeDate(date uint32) bool {
	year, month, day := date&0xFFFF, date>>16&0xFF, date>>24
	if year == 0 || month < 1 || month > 12 || day < 1 {
		return false
	}
	first, next := daysBefore[month-1], daysBefore[month]
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) && month >= 2 {
		if next++; month > 2 {
			first++
		}
	}
	if first+day > next {
		return false
	}
	const daysTo1970 = 719162
	past := year - 1
	f.date, f.days = date, int64(past*365+past/4-past/100+past/400+first+day-1)-daysTo1970
	return true
}

func timeOfDay(clock []byte) (micros int64, ok bool) {
	switch len(clock) {
	case 7:
		micros = int64(binary.LittleEndian.Uint32(clock[3:]))
		fallthrough
	case 3:
		ok = clock[0] < 24 && clock[1] < 60 && clock[2] < 60 && micros < 1e6
		return micros + (int64(clock[0])*3600+int64(clock[1])*60+int64(clock[2]))*1e6, ok
	}
	return 0, len(clock) == 0
}

func withinDay(cell []byte) (micros int64, ok bool) {
	if len(cell) < 5 || wire.Uint(cell[:5]) != 0 {
		return 0, len(cell) == 0
	}
	return timeOfDay(cell[5:])
}

// appendTemporal spells a date or a time as the server does.
func appendTemporal(dst []byte, c *wire.Column, cell []byte) []byte {
	var b [12]byte
	copy(b[:], cell)
	if c.Type == wire.Time {
		if b[0] != 0 {
			dst = append(dst, '-')
		}
		return appendClock(dst, wire.Uint(b[1:5]), b[5:], c.Decimals)
	}
	if dst = fmt.Appendf(dst, "%04d-%02d-%02d", wire.Uint(b[:2]), b[2], b[3]); c.Type == wire.Date {
		return dst
	}
	return appendClock(append(dst, ' '), 0, b[4:], c.Decimals)
}

func appendClock(dst []byte, days uint64, clock []byte, decimals int) []byte {
	dst = fmt.Appendf(dst, "%02d:%02d:%02d.%06d", days*24+uint64(clock[0]), clock[1], clock[2], wire.Uint(clock[3:7]))
	for digits := 6; digits > decimals && dst[len(dst)-1] == '0'; digits-- {
		dst = dst[:len(dst)-1]
	}
	if dst[len(dst)-1] == '.' {
		dst = dst[:len(dst)-1]
	}
	return dst
}
