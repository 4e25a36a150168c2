package format_test

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rivet-export/rivet/host/format"
	"github.com/rivet-export/rivet/sdk/column"
)

// benchTable imitates a table of bench/postgres.sql, or makes a very wide one.
func benchTable(name string, rows int) (data table) {
	random := rand.New(rand.NewPCG(1, 2))
	skewed := func(power, n float64) int { return int(math.Round(math.Pow(random.Float64(), power) * n)) }
	pick := func(options ...string) string { return options[skewed(1, float64(len(options)-1))] }
	// add makes a column of the values that value spells.
	add := func(name string, t column.Type, nullRate float64, value func(row int) any) {
		v := column.NewVector(t)
		for row := range rows {
			switch {
			case random.Float64() < nullRate:
				v.AppendNull()
			case v.Elems != nil:
				v.Elems.AppendText(fmt.Append(nil, value(row)))
				v.Elems.AppendText(fmt.Append(nil, value(row)))
				v.EndList()
			case t.Kind == column.Date:
				v.Append32(uint32(value(row).(int)))
			case t.Kind.IsTimestamp():
				v.Append64(uint64(1.7e15 + value(row).(int)))
			case t.Kind == column.UUID:
				id := md5.Sum(fmt.Append(nil, value(row)))
				v.AppendFixed(id[:])
			default:
				v.AppendText(fmt.Append(nil, value(row)))
			}
		}
		data.fields, data.rows = append(data.fields, column.Field{Name: name, Type: t}), append(data.rows, v)
	}
	of := func(kind column.Kind) column.Type { return column.Type{Kind: kind} }
	text, integer := of(column.Text), of(column.Int32)
	add("id", of(column.Int64), 0, func(row int) any { return row })
	switch name {
	case "orders":
		add("customer_id", integer, 0, func(int) any { return skewed(1, 500_000) })
		add("product_id", integer, 0, func(int) any { return skewed(3, 20_000) })
		add("quantity", of(column.Int16), 0, func(int) any { return 1 + skewed(1, 9) })
		add("price", column.DecimalOf(12, 2), 0, func(int) any { return float64(skewed(2, 200_000)) / 100 })
		add("discount", of(column.Float64), 0.7, func(int) any { return float64(skewed(1, 40)) / 100 })
		add("status", text, 0, func(int) any { return pick("new", "paid", "shipped", "delivered", "returned") })
		add("paid", of(column.Bool), 0, func(int) any { return random.Float64() < 0.9 })
		add("ordered_on", of(column.Date), 0, func(row int) any { return 19723 + row/5000 })
		add("updated_at", of(column.TimestampTZ), 0, func(row int) any { return row*17_280_000 + skewed(1, 9e6) })
	case "page_views":
		add("session_id", of(column.UUID), 0, func(row int) any { return row / 6 })
		add("user_id", integer, 0.3, func(int) any { return skewed(1, 200_000) })
		add("url", text, 0, func(int) any {
			return fmt.Sprintf("https://shop.example/p/%d?ref=%08x", skewed(3, 50_000), random.Uint32())
		})
		add("referrer", text, 0.4, func(int) any { return fmt.Sprintf("https://site%d.example/", skewed(2, 300)) })
		add("user_agent", text, 0, func(int) any {
			return fmt.Sprintf("Mozilla/5.0 (%s) AppleWebKit/537.36 Chrome/%d.0 Safari/537.36", pick("Windows NT 10.0; Win64; x64", "Linux; Android 15"), 110+skewed(1, 30))
		})
		add("ip", text, 0, func(int) any { return fmt.Sprintf("10.%d.%d.%d", skewed(1, 255), skewed(1, 255), skewed(1, 255)) })
		add("country", text, 0, func(int) any { return pick("US", "DE", "FR", "BR", "IN", "JP", "GB", "UA") })
		add("city", text, 0, func(int) any { return fmt.Sprint("City ", skewed(3, 3000)) })
		add("screen_width", integer, 0, func(int) any { return pick("390", "1280", "1440", "1920") })
		add("load_ms", integer, 0, func(int) any { return skewed(2, 5000) })
		add("tags", column.ListOf(text), 0, func(int) any { return fmt.Sprint("t", skewed(1, 200)) })
		add("props", of(column.JSON), 0, func(int) any { return fmt.Sprintf(`{"ab": %d, "logged_in": %s}`, skewed(1, 3), pick("true", "false")) })
		add("created_at", of(column.Timestamp), 0, func(row int) any { return row*2_500_000 + skewed(1, 1e6) })
	case "prose":
		words := make([]string, 20_000)
		for i := range words {
			words[i] = fmt.Sprintf("%x", md5.Sum(fmt.Append(nil, i)))[:2+i%8] + " "
		}
		for i := range 20 {
			add(fmt.Sprint("body", i), text, 0, func(int) any {
				var body []byte
				for len(body) < 10_000 {
					body = append(body, words[skewed(5, 19_999)]...)
				}
				return string(body)
			})
		}
	case "wide":
		for i := range 533 {
			add(fmt.Sprint("number", i), of(column.Int64), 0.1, func(int) any { return random.IntN(1e6) })
			add(fmt.Sprint("label", i), text, 0.1, func(int) any { return random.IntN(20) })
			add(fmt.Sprint("note", i), text, 0.1, func(int) any { return random.Uint64() })
		}
	}
	return data
}

func BenchmarkFormats(b *testing.B) {
	for _, c := range []struct {
		name string
		rows int
	}{{"orders", 1 << 20}, {"page_views", 250_000}, {"prose", 400}, {"wide", 5000}} {
		b.Run(c.name, func(b *testing.B) {
			data := benchTable(c.name, c.rows)
			for _, name := range formats {
				benchFormat(b, name, data)
			}
		})
	}
}

func benchFormat(b *testing.B, name string, data table) {
	rows := data.rows.Rows()
	e := newEncoder(b, format.Options{Format: name, Codec: "zstd"}, data)
	defer e.Close()
	file := encodeWith(b, e, data, rows)[0]
	run := func(step string, work func()) {
		b.Run(name+"/"+step, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(data.rows.Size(0, rows)))
			for b.Loop() {
				work()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
			b.ReportMetric(float64(len(file))/float64(rows), "file-B/row")
		})
	}
	run("write", func() {
		check(b, e.Begin(bytes.NewBuffer(file[:0])))
		_, err := e.Write(data.rows, 0, rows)
		check(b, err)
		check(b, e.End())
	})
	run("sum", func() { sumOf(name, data) })
	run("scan", func() {
		_, _, err := scan(name, file)
		check(b, err)
	})
}
