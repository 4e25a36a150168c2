package export

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"github.com/rivet-export/rivet/host/config"
	"github.com/rivet-export/rivet/host/cursor"
	"github.com/rivet-export/rivet/host/keys"
	"github.com/rivet-export/rivet/host/plan"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

// mode is an export's mode keys, matched with the source's columns.
type mode struct {
	strategy string
	key      model.Key
	// first is the first column of key.
	first       column.Field
	chunking    plan.Chunking
	incremental cursor.Settings
}

const keyset = "keyset"

func strategyName(e *config.Export) string {
	if e.Chunking.Key != "" {
		return keyset
	}
	return strings.ReplaceAll(string(e.Mode), "_", "")
}

// paged is e, or the keyset export that a full one becomes if the source asks for pages.
func paged(e *config.Export, schema model.Schema) (*config.Export, error) {
	switch p := schema.Paging; {
	case e.Mode != config.ModeFull || p.Rows <= 0:
		return e, nil
	case e.Destination.Type == config.Stdout:
		return nil, e.Errorf("destination", "the source reads in pages, each a file of its own, so it cannot write to stdout").
			WithRemedy("remove the source's page size, or use a local destination")
	case p.Resume && e.Parallel > 1:
		return nil, e.Errorf("parallel", "parallel and the source's resume setting exclude each other").WithRemedy("keep one of them")
	}
	pages := *e
	pages.Mode = config.ModeChunked
	pages.Chunking = config.Chunking{Size: schema.Paging.Rows, KeysetIncremental: schema.Paging.Resume, MaxAttempts: e.Tuning.MaxRetries + 1}
	if len(schema.Keys) > 0 && len(schema.Keys[0]) == 1 {
		pages.Chunking.Key = schema.Keys[0][0]
	}
	return &pages, nil
}

func (c *columns) mode(schema model.Schema, l *layout) mode {
	m := mode{strategy: strategyName(c.export)}
	switch c.export.Mode {
	case config.ModeTimeWindow:
		c.timeWindow(&m)
	case config.ModeIncremental:
		c.incremental(&m, l)
	case config.ModeChunked:
		c.chunked(&m, schema)
	}
	return m
}

func (c *columns) keyOn(m *mode, key, name string) column.Kind {
	m.first = c.field(key, name)
	m.key = model.Key{Columns: []string{m.first.Name}}
	kind := m.first.Type.Kind
	if kind == column.List || kind == column.JSON {
		c.refuse(key, "%s cannot be the %s column %q", key, m.first.Type, name).WithRemedy("name a number, a date, a timestamp or a text")
	}
	return kind
}

func (c *columns) timeWindow(m *mode) {
	w := c.export.TimeWindow
	switch kind := c.keyOn(m, "time_column", w.Column); {
	case w.Unix && !kind.IsNumber():
		c.refuse("time_column_type", "time_column_type: unix needs a number, and %q is %s", w.Column, m.first.Type).WithRemedy("remove it for a date or a timestamp")
	case !w.Unix && !kind.IsDated():
		c.refuse("time_column", "time_column needs a date or a timestamp, and %q is %s", w.Column, m.first.Type).WithRemedy("for seconds since 1970, set time_column_type: unix")
	}
}

func (c *columns) incremental(m *mode, l *layout) {
	inc := c.export.Incremental
	kind := c.keyOn(m, "cursor_column", inc.Column)
	s := cursor.Settings{Type: m.first.Type, Nullable: !m.first.NotNull, Lookback: cursor.DefaultLookback(m.first.Type), Settle: inc.Settle}
	if inc.Fallback != "" {
		fallback := c.field("cursor_fallback_column", inc.Fallback)
		if other := fallback.Type.Kind; other.IsDated() != kind.IsDated() || other.IsNumber() != kind.IsNumber() {
			c.refuse("cursor_fallback_column", "the fallback is %s, and the cursor is %s", fallback.Type, m.first.Type).WithRemedy("name a column of the same kind")
		}
		m.key = model.Key{Columns: []string{m.first.Name, fallback.Name}, Coalesce: true}
		s.Nullable = s.Nullable && !fallback.NotNull
	}
	// A row whose cursor alone changed is a new version, even if the cursor is not exported.
	for _, name := range m.key.Columns {
		l.need(column.Field{Name: name, Type: column.Type{Kind: column.Text}})
	}

	number, _ := new(big.Rat).SetString(inc.LookbackNumber)
	switch {
	case inc.LookbackTime != nil && kind.IsDated():
		s.Lookback = keys.OfDuration(*inc.LookbackTime)
	case number != nil && (kind.IsNumber() || kind.IsDated() && number.Sign() == 0):
		s.Lookback = number
	case number != nil && number.Sign() == 0:
	case inc.LookbackTime != nil || number != nil:
		c.refuse("cursor_lookback", "cursor_lookback does not suit the %s cursor %q", m.first.Type, inc.Column).
			WithRemedy("give a duration like 10m for a date or a timestamp, a number for a number, and none for any other type")
	}
	if inc.Settle > 0 && !kind.IsDated() {
		c.refuse("settle", "settle needs a date or timestamp cursor, and %q is %s", inc.Column, m.first.Type).WithRemedy("remove it")
	}
	s.Key = m.key
	m.incremental = s
}

func (c *columns) chunked(m *mode, schema model.Schema) {
	k := c.export.Chunking
	switch {
	case k.Key != "":
		c.keyOn(m, "chunk_by_key", k.Key)
	case k.Column != "":
		c.keyOn(m, "chunk_column", k.Column)
	case len(schema.Keys) > 0:
		m.first, m.key = c.field("table", schema.Keys[0][0]), model.Key{Columns: schema.Keys[0]}
	default:
		c.refuse("mode", "there is no primary key or NOT NULL unique key to cut chunks by").WithRemedy("set chunk_column, or use mode: full")
		return
	}
	p := plan.Chunking{Key: m.key, Size: k.Size, Count: k.Count, Days: k.Days, ByRows: k.Dense}
	p.Unique = slices.ContainsFunc(schema.Keys, func(key []string) bool { return slices.Equal(key, m.key.Columns) })
	p.Nullable = !p.Unique && !m.first.NotNull
	if len(m.key.Columns) == 1 {
		p.Type = m.first.Type
	}
	if k.Key != "" || k.Column == "" && !p.Type.Kind.IsInteger() && k.Days == 0 {
		m.strategy, p.ByRows = keyset, true
	}
	if k.MemoryBytes > 0 {
		p.Size = min(max(k.MemoryBytes/cmp.Or(schema.RowBytes, 512), 10_000), 5_000_000)
	}
	if k.Key != "" && !p.Unique {
		c.refuse("chunk_by_key", "chunk_by_key needs a NOT NULL column with a unique index of its own, and %q is not one", k.Key).
			WithRemedy("use chunk_column, or leave both out to use the table's key")
	}
	if k.Days > 0 && !p.Type.Kind.IsDated() {
		c.refuse("chunk_by_days", "chunk_by_days needs a date or a timestamp, and %q is %s", m.first.Name, m.first.Type).
			WithCode("RIVET_CONFIG_CHUNK_BY_DAYS_INVALID").WithRemedy("name one in chunk_column")
	}
	m.chunking = p
}
