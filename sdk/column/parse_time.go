package column

import (
	"bytes"
	"math"
	"time"
)

// timeScanner consumes a date or a time. After a mismatch, failed stays set.
type timeScanner struct {
	rest   []byte
	failed bool
}

func (s *timeScanner) take(prefix string) bool {
	rest, found := bytes.CutPrefix(s.rest, []byte(prefix))
	s.rest = rest
	return found
}

func (s *timeScanner) expect(prefix string) { s.failed = !s.take(prefix) || s.failed }

// int reads fewest to most digits.
func (s *timeScanner) int(fewest, most int) (n int) {
	digits, _ := leadingDigits(s.rest)
	digits = digits[:min(len(digits), most)]
	s.rest, s.failed = s.rest[len(digits):], s.failed || len(digits) < fewest
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	return n
}

// clock reads HH:MM, with optional seconds and fraction. The hour is not limited to a day.
func (s *timeScanner) clock() time.Duration {
	hour := s.int(2, 3)
	s.expect(":")
	minute, second, nanos := s.int(2, 2), 0, 0
	if s.take(":") {
		second = s.int(2, 2)
	}
	if s.take(".") {
		before := len(s.rest)
		nanos = s.int(1, 9)
		nanos *= int(Pow10[9-(before-len(s.rest))])
		_, s.rest = leadingDigits(s.rest)
	}
	s.failed = s.failed || minute > 59 || second > 59
	return time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(nanos)
}

// zone reads an optional Z, or an offset of hours, minutes and seconds.
func (s *timeScanner) zone() time.Duration {
	west := s.take("-") || s.take(" -")
	if !west && !s.take("+") && !s.take(" +") {
		s.take("Z")
		return 0
	}
	offset := time.Duration(s.int(2, 2)) * time.Hour
	for unit := time.Minute; unit >= time.Second && len(s.rest) > 0; unit /= 60 {
		s.take(":")
		offset += time.Duration(s.int(2, 2)) * unit
	}
	if west {
		return -offset
	}
	return offset
}

// ParseTime reads an ISO 8601 date or timestamp. It also takes a space for the T,
// and a trailing BC. With no zone, the time is UTC.
func ParseTime(text []byte) (time.Time, bool) {
	text, bc := bytes.CutSuffix(text, []byte(" BC"))
	s := timeScanner{rest: text}
	negative := !s.take("+") && s.take("-")
	year := s.int(4, 7)
	if bc {
		year = 1 - year
	} else if negative {
		year = -year
	}
	s.expect("-")
	month := time.Month(s.int(2, 2))
	s.expect("-")
	day := s.int(2, 2)
	t := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if _, m, d := t.Date(); m != month || d != day {
		return t, false
	}
	if s.take("T") || s.take(" ") {
		clock := s.clock()
		s.failed = s.failed || clock >= 24*time.Hour
		t = t.Add(clock - s.zone())
	}
	return t, !s.failed && len(s.rest) == 0
}

// AppendTime appends t to a date or timestamp vector. If the type cannot hold t it
// appends nothing and returns false.
func (v *Vector) AppendTime(t time.Time) bool {
	seconds := t.Unix()
	switch kind := v.Type.Kind; {
	case kind == Date:
		days := seconds / secondsPerDay
		if seconds%secondsPerDay != 0 || t.Nanosecond() != 0 || days != int64(int32(days)) {
			return false
		}
		v.Append32(uint32(days))
	case kind.IsNanos():
		if t.Before(firstNanos) || t.After(lastNanos) {
			return false
		}
		v.Append64(uint64(t.UnixNano()))
	default:
		if seconds <= math.MinInt64/1_000_000 || seconds >= math.MaxInt64/1_000_000 {
			return false
		}
		v.Append64(uint64(t.UnixMicro()))
	}
	return true
}

// Clamping stops at the years 1 and 9999, which every reader and warehouse holds.
var (
	firstMicros = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)
	lastMicros  = time.Date(9999, 12, 31, 23, 59, 59, 999_999_000, time.UTC)
	firstNanos  = time.Unix(0, math.MinInt64+1)
	lastNanos   = time.Unix(0, math.MaxInt64)
)

func (v *Vector) parseDated(text []byte, nearest bool) bool {
	t, ok := ParseTime(text)
	if fits := ok && v.AppendTime(t); fits || !nearest {
		return fits
	}
	first, last := firstMicros, lastMicros
	if v.Type.Kind.IsNanos() {
		first, last = firstNanos, lastNanos
	}
	switch sign := infinitySign(text); {
	case sign < 0, ok && t.Before(first), bytes.HasPrefix(text, []byte("0000-00-00")):
		t = first
	case sign > 0, ok && t.After(last):
		t = last
	case !ok:
		return false
	}
	if v.Type.Kind == Date {
		t = t.Truncate(24 * time.Hour)
	}
	return v.AppendTime(t)
}

func (v *Vector) parseTime(text []byte, nearest bool) bool {
	s := timeScanner{rest: text}
	negative := s.take("-")
	clock := s.clock()
	if negative {
		clock = -clock
	}
	within := min(max(clock, 0), 24*time.Hour-1)
	if s.failed || len(s.rest) > 0 || within != clock && !nearest {
		return false
	}
	v.Append64(uint64(within.Microseconds()))
	return true
}
