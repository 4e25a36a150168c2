package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

// known opens the Types relation, and gives the rows that it should have, sorted.
// With asText, those are under a text override wherever the fixture spells one out.
func (s *subject) known(ctx context.Context, asText bool) (*session, []row, error) {
	if s.Types == nil || len(s.Types.Columns) == 0 {
		return nil, nil, cmp.Or(s.unread, missing("types relation"))
	}
	want := make([]row, len(s.Types.Columns[0].Values))
	for i, c := range s.Types.Columns {
		values := c.Values
		if asText && i > 0 && c.Text != nil {
			values = c.Text
		}
		if len(values) != len(want) {
			return nil, nil, fmt.Errorf("the fixture gives column %q %d values, and the first column %d", c.Name, len(values), len(want))
		}
		for r, value := range values {
			text, isText := value.(string)
			if !isText && value != nil {
				return nil, nil, fmt.Errorf("the fixture gives column %q the value %v, which is neither a string nor null", c.Name, value)
			}
			want[r] = append(want[r], cell{text, value == nil})
		}
	}
	slices.SortFunc(want, compareRows)
	p, err := s.describe(ctx, s.Types.Relation)
	if err != nil {
		return nil, nil, err
	}
	return p, want, sameColumns(p.q.Schema.Columns, s.Types.Columns)
}

func sameColumns(got []column.Field, want []Column) error {
	if len(got) != len(want) {
		return fmt.Errorf("described %d columns, want %d", len(got), len(want))
	}
	var errs []error
	for i, f := range got {
		if f.Name != want[i].Name || f.Type.String() != want[i].Type {
			errs = append(errs, fmt.Errorf("column %d is %q %s, want %q %s", i+1, f.Name, f.Type, want[i].Name, want[i].Type))
		}
	}
	return errors.Join(errs...)
}

// sameCells reads fields, and reports each value that same does not take for the one in want.
func (p *session) sameCells(ctx context.Context, fields []column.Field, want []row, same func(c int, got, want cell) bool) error {
	got, err := p.read(ctx, p.q, fields, nil)
	if err != nil {
		return err
	}
	if len(got) != len(want) {
		return sameRows(got, want)
	}
	slices.SortFunc(got, compareRows)
	var errs []error
	for r := range got {
		for c, value := range got[r] {
			if !same(c, value, want[r][c]) {
				errs = append(errs, fmt.Errorf("column %q of row %s is %s, want %s", fields[c].Name, want[r][0], value, want[r][c]))
			}
		}
	}
	return errors.Join(errs...)
}

func checkTypes(ctx context.Context, s *subject) error {
	p, want, err := s.known(ctx, false)
	if err != nil {
		return err
	}
	if err := p.sameCells(ctx, p.q.Schema.Columns, want, func(_ int, got, want cell) bool { return got == want }); err != nil {
		return err
	}
	return keptPromises(p.q.Schema, want)
}

// keptPromises checks what a schema says of NULLs and unique keys.
func keptPromises(schema model.Schema, rows []row) error {
	for c, f := range schema.Columns {
		if f.NotNull && slices.ContainsFunc(rows, func(r row) bool { return r[c].null }) {
			return fmt.Errorf("column %q is described as NotNull, and holds a NULL", f.Name)
		}
	}
	for _, key := range schema.Keys {
		values, err := project(rows, schema.Columns, key)
		if err != nil {
			return fmt.Errorf("the unique key %q: %w", key, err)
		}
		slices.SortFunc(values, compareRows)
		for i, value := range values {
			if slices.Contains(value, cell{null: true}) || i > 0 && slices.Equal(value, values[i-1]) {
				return fmt.Errorf("the unique key %q has the value %v, which is NULL or repeats", key, value)
			}
		}
	}
	return nil
}

func project(rows []row, fields []column.Field, names []string) ([]row, error) {
	projected := make([]row, len(rows))
	for _, name := range names {
		c := column.Index(fields, name)
		if c < 0 {
			return nil, fmt.Errorf("there is no column %q", name)
		}
		for i, r := range rows {
			projected[i] = append(projected[i], r[c])
		}
	}
	return projected, nil
}

func checkProjection(ctx context.Context, s *subject) error {
	p, all, err := s.known(ctx, false)
	if err != nil {
		return err
	}
	reversed := slices.Clone(p.q.Schema.Columns)
	slices.Reverse(reversed)
	for _, fields := range [][]column.Field{reversed, reversed[:1], reversed[len(reversed)/2:]} {
		var names []string
		for _, f := range fields {
			names = append(names, f.Name)
		}
		want, _ := project(all, p.q.Schema.Columns, names) // the names are the schema's
		got, err := p.read(ctx, p.q, fields, nil)
		if err == nil {
			err = sameRows(got, want)
		}
		if err != nil {
			return fmt.Errorf("with the columns %q: %w", names, err)
		}
	}
	return nil
}

func checkTextOverride(ctx context.Context, s *subject) error {
	p, want, err := s.known(ctx, true)
	if err != nil {
		return err
	}
	described := p.q.Schema.Columns
	if len(described) == 1 {
		return Skipped("the types relation has only the column that tells its rows apart")
	}
	fields := slices.Clone(described)
	for i := range fields[1:] {
		fields[1+i].Type = column.Type{Kind: column.Text}
	}
	return p.sameCells(ctx, fields, want, func(c int, got, want cell) bool {
		if got == want || got.null || want.null || s.Types.Columns[c].Text != nil {
			return got == want
		}
		if kind := described[c].Type.Kind; kind == column.Binary || kind == column.Interval || kind == column.List {
			return true
		}
		v := column.NewVector(described[c].Type)
		return v.AppendText([]byte(got.text)) && string(v.Format(nil, 0)) == want.text
	})
}

func checkEmpty(ctx context.Context, s *subject) error {
	if s.Empty == nil {
		return missing("empty relation")
	}
	p, err := s.describe(ctx, *s.Empty)
	if err != nil {
		return err
	}
	if len(p.q.Schema.Columns) == 0 {
		return errors.New("the empty relation is described with no columns")
	}
	if p.Spec.GetSource().GetSeeks() {
		key := model.Key{Columns: []string{p.q.Schema.Columns[0].Name}}
		if values, err := p.Seek(ctx, p.q.Within(model.Range{Key: key}), 0, false); err != nil || len(values) > 0 {
			return errors.Join(fmt.Errorf("a seek in no rows gave %q", values), err)
		}
	}
	return p.counts(ctx, p.q, 0)
}

func checkCounts(ctx context.Context, s *subject) error {
	p, all, err := s.large(ctx)
	if err != nil {
		return err
	}
	return errors.Join(keptPromises(p.q.Schema, all), p.counts(ctx, p.q, s.Large.Rows))
}

// counts checks each way to learn how many rows q has. The client has already compared
// the rows that it received with the count that ends the stream.
func (p *session) counts(ctx context.Context, q model.Query, want int64) error {
	o := options(q.Schema.Columns[:1])
	o.Count = true
	end, err := p.Read(ctx, q, o, func(column.Batch) error { return nil })
	if err != nil {
		return fmt.Errorf("read: %w", err)
	}
	counted, err := p.Count(ctx, q)
	if err != nil {
		return fmt.Errorf("count: %w", err)
	}
	if end.GetRows() != want || end.GetSourceRows() != want || counted != want {
		return fmt.Errorf("of %d rows, Read sent %d and counted %d, and Count gave %d", want, end.GetRows(), end.GetSourceRows(), counted)
	}
	return nil
}
