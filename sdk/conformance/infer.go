package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

// Infer makes the most of a plugin that comes with no fixture. If its specification asks for
// nothing, the rows that it gives by default become the rows that the checks expect again.
// It fails only if the plugin does not start, or breaks the protocol.
func Infer(ctx context.Context, path string) (Fixture, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*patience, errors.New("it takes too long"))
	defer cancel()
	s := &subject{path: path}
	defer s.close()
	plugin, err := s.launch(ctx)
	if err != nil {
		return Fixture{}, err
	}
	s.Name = plugin.Spec.GetName()
	if s.closed = needs(plugin.Spec); s.closed == "" {
		if _, err = open(ctx, plugin, Source{}); err != nil {
			s.closed = Skipped("without a fixture, the source does not open: " + err.Error())
		}
	}
	if s.unread = s.closed; s.closed == "" {
		if err = s.sample(ctx, &session{Plugin: plugin}); err != nil {
			s.unread = Skipped("without a fixture, there is no relation to read: " + err.Error())
		}
	}
	if err != nil && (!plugin.Sound() || errors.Is(err, errNotUTF8)) {
		return Fixture{}, err
	}
	return s.Fixture, nil
}

func needs(spec *pluginv1.GetSpecResponse) Skipped {
	if len(spec.GetSource().GetUrlSchemes()) > 0 {
		return "the plugin needs a connection, which only a fixture can give"
	}
	for _, setting := range spec.GetSettings() {
		if setting.GetRequired() {
			return Skipped(fmt.Sprintf("the plugin needs the setting %s, which only a fixture can give", setting.GetName()))
		}
	}
	return ""
}

// sample fills Large and Types from the relation that has no name.
func (s *subject) sample(ctx context.Context, p *session) (err error) {
	if p.q.Schema, err = p.Describe(ctx, p.q); err != nil {
		return err
	}
	const mostBytes = 4 << 20
	fields, size := p.q.Schema.Columns, 0
	var rows []row
	_, err = p.Read(ctx, p.q, options(fields), func(batch column.Batch) error {
		if size += batch.Size(0, batch.Rows()); size > mostBytes {
			return fmt.Errorf("the default one has more than %d MiB", mostBytes>>20)
		}
		rows = appendRows(rows, batch)
		return checkUTF8(batch, fields)
	})
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		s.Empty = &Relation{}
		return errors.New("the default one is empty")
	}
	s.Large = &Large{Rows: int64(len(rows))}
	// A source need not seek by any other key.
	if keys := p.q.Schema.Keys; len(keys) > 0 {
		s.Large.Keys = []model.Key{{Columns: keys[0]}}
	}
	slices.SortFunc(rows, compareRows)
	if len(slices.CompactFunc(slices.Clone(rows), func(a, b row) bool { return a[0] == b[0] })) == len(rows) {
		s.Types = typesOf(fields, rows)
	}
	return nil
}

func typesOf(fields []column.Field, rows []row) *Types {
	types := &Types{}
	for c, f := range fields {
		values := make([]any, len(rows))
		for i, r := range rows {
			if !r[c].null {
				values[i] = r[c].text
			}
		}
		types.Columns = append(types.Columns, Column{Name: f.Name, Type: f.Type.String(), Values: values})
	}
	return types
}
