package manifest

import (
	"context"

	"github.com/rivet-export/rivet/host/destination"
	"github.com/rivet-export/rivet/sdk/fail"
)

// MaxSize is the largest manifest that is read: room for over half a million parts.
const MaxSize = 256 << 20

// Read returns the manifest called name, and its bytes. The error for a missing
// one is [io/fs.ErrNotExist].
func Read(ctx context.Context, store destination.Store, name string) (*Manifest, []byte, error) {
	data, err := destination.ReadAll(ctx, store, name, MaxSize)
	if err != nil {
		return nil, nil, err
	}
	m, err := Decode(data)
	if err != nil {
		return nil, nil, fail.Integrity.Errorf("%s in %s is not a valid manifest: %w", name, store.URI(), err).
			WithRemedy("restore it from a copy, or move it away and export again")
	}
	return m, data, nil
}

// WriteRun writes only the run's own manifest, and leaves the latest one and its marker.
func WriteRun(ctx context.Context, store destination.Store, m *Manifest) error {
	data, err := m.Encode()
	if err != nil {
		return err
	}
	return store.Put(ctx, RunName(m.RunID), data)
}

// The steps of [Publish], in order.
const (
	StepMarkerRemoved      = "marker-removed"
	StepManifestWritten    = "manifest-written"
	StepRunManifestWritten = "run-manifest-written"
	StepMarkerWritten      = "marker-written"
)

// Publish makes m the prefix's latest manifest. At no point does a marker stand
// beside a manifest that it was not written for, and calling again finishes an
// interrupted call. step, unless nil, hears of each step once it is durable.
func Publish(ctx context.Context, store destination.Store, m *Manifest, step func(name string)) error {
	data, err := m.Encode()
	if err != nil {
		return err
	}
	done := func(name string, err error) error {
		if err == nil && step != nil {
			step(name)
		}
		return err
	}
	if err := done(StepMarkerRemoved, store.Remove(ctx, SuccessName)); err != nil {
		return err
	}
	if err := done(StepManifestWritten, store.Put(ctx, Name, data)); err != nil {
		return err
	}
	if err := done(StepRunManifestWritten, store.Put(ctx, RunName(m.RunID), data)); err != nil {
		return err
	}
	if m.Status != Success {
		return nil
	}
	return done(StepMarkerWritten, store.Put(ctx, SuccessName, Marker(data)))
}
