package client

import (
	"context"
	"os"

	"github.com/rivet-export/rivet/sdk/internal/wire"
	"github.com/rivet-export/rivet/sdk/model"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

// Open hands the plugin its connection, its settings as a JSON object, and the variables
// that it declared. From then on, secrets are masked in everything that it says.
func (p *Plugin) Open(ctx context.Context, connection *pluginv1.Connection, settings []byte, secrets []string) (model.Opened, error) {
	p.output.hide(secrets)
	request := &pluginv1.OpenRequest{Connection: connection, SettingsJson: settings, Environment: map[string]string{}}
	for _, name := range p.Spec.GetEnvironment() {
		if value, ok := os.LookupEnv(name); ok {
			request.Environment[name] = value
		}
	}
	ctx, _, end := p.bound(ctx, "Open", p.CallLimit)
	defer end()
	response, err := p.source.Open(ctx, request)
	opened := model.Opened{Identity: response.GetIdentity()}
	for _, warning := range response.GetWarnings() {
		opened.Warnings = append(opened.Warnings, p.output.mask(warning))
	}
	return opened, p.failure(ctx, err)
}

// Describe gives the schema of q.
func (p *Plugin) Describe(ctx context.Context, q model.Query) (model.Schema, error) {
	ctx, _, end := p.bound(ctx, "Describe", SilenceLimit(q))
	defer end()
	response, err := p.source.Describe(ctx, &pluginv1.DescribeRequest{Slice: wire.EncodeQuery(q)})
	if err != nil {
		return model.Schema{}, p.failure(ctx, err)
	}
	schema, err := wire.DecodeSchema(response.GetDescription())
	if err != nil {
		return schema, p.violation("sent a bad schema: %v", err)
	}
	for _, key := range schema.Keys {
		if len(key) == 0 {
			return schema, p.violation("described a unique key with no columns")
		}
	}
	return schema, nil
}

// Count counts the rows of q.
func (p *Plugin) Count(ctx context.Context, q model.Query) (int64, error) {
	ctx, _, end := p.bound(ctx, "Count", SilenceLimit(q))
	defer end()
	response, err := p.source.Count(ctx, &pluginv1.CountRequest{Slice: wire.EncodeQuery(q)})
	return response.GetRows(), p.failure(ctx, err)
}

// LimitFetch lowers the rows per fetch of every read. Zero lifts the limit.
func (p *Plugin) LimitFetch(ctx context.Context, rows int64) error {
	ctx, _, end := p.bound(ctx, "LimitFetch", p.CallLimit)
	defer end()
	_, err := p.source.LimitFetch(ctx, &pluginv1.LimitFetchRequest{MaxRows: rows})
	return p.failure(ctx, err)
}

// Seek is the key of the row at offset, in the order of the key of q's first range, or nil.
func (p *Plugin) Seek(ctx context.Context, q model.Query, offset int64, descending bool) ([]string, error) {
	ctx, _, end := p.bound(ctx, "Seek", SilenceLimit(q))
	defer end()
	response, err := p.source.Seek(ctx, &pluginv1.SeekRequest{Slice: wire.EncodeQuery(q), Offset: offset, Descending: descending})
	key, values := q.Ranges[0].Key, response.GetValues()
	want := len(key.Columns)
	if key.Coalesce {
		want = 1
	}
	if len(values) != 0 && len(values) != want {
		return nil, p.violation("answered a seek with %d values instead of %d", len(values), want)
	}
	return values, p.failure(ctx, err)
}

// Snapshot cuts q into at most n shares of one snapshot, which lives while use runs.
func (p *Plugin) Snapshot(ctx context.Context, q model.Query, n int, use func(model.Shares) error) error {
	ctx, waiting, release := p.bound(ctx, "Snapshot", SilenceLimit(q))
	defer release()
	stream, err := p.source.Snapshot(ctx, &pluginv1.SnapshotRequest{Slice: wire.EncodeQuery(q), Shares: uint32(n)})
	if err != nil {
		return p.failure(ctx, err)
	}
	response, err := stream.Recv()
	if err != nil {
		return p.failure(ctx, err)
	}
	return waiting.except(func() error { return use(model.Shares{Shares: response.GetShares(), Reason: response.GetReason()}) })
}

// Probe reports the source's clock, open writers and load.
func (p *Plugin) Probe(ctx context.Context) (model.Probe, error) {
	ctx, _, end := p.bound(ctx, "Probe", p.CallLimit)
	defer end()
	response, err := p.source.Probe(ctx, &pluginv1.ProbeRequest{})
	if err != nil {
		return model.Probe{}, p.failure(ctx, err)
	}
	return wire.DecodeProbe(response), nil
}
