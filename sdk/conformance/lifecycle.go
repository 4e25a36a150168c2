package conformance

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

// patience is how long a busy machine may take over something that should be prompt.
const patience = 15 * time.Second

func checkSpec(ctx context.Context, s *subject) error {
	plugin, err := s.launch(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, setting := range plugin.Spec.GetSettings() {
		if setting.GetName() == "" || setting.GetType() == 0 || slices.Contains(names, setting.GetName()) {
			return fmt.Errorf("the setting %q needs a type, and a name of its own", setting.GetName())
		}
		names = append(names, setting.GetName())
	}
	if s.Source.URL != "" && len(plugin.Spec.GetSource().GetUrlSchemes()) == 0 {
		return errors.New("the plugin declares no URL scheme, so the host would give it no connection")
	}
	if s.closed == "" {
		if _, err := open(ctx, plugin, s.Source); err != nil {
			return fmt.Errorf("open: %w", err)
		}
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _ = exec.CommandContext(limited, s.path).Run(); limited.Err() != nil {
		return errors.New("run by hand, the plugin waits instead of exiting")
	}
	return nil
}

func checkHeartbeat(ctx context.Context, s *subject) error {
	plugin, err := s.launch(ctx)
	if err != nil {
		return err
	}
	const slowestBeat = 5 * time.Second
	for start := time.Now(); plugin.Beats() == 0; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > slowestBeat {
			return errors.New("the plugin must send on its Attach stream every second, or the host will kill it")
		}
	}
	return nil
}

func checkProbe(ctx context.Context, s *subject) error {
	p, err := s.connect(ctx, Relation{})
	if err != nil {
		return err
	}
	if !p.Spec.GetSource().GetProbes() {
		return Skipped("the plugin is not a Prober")
	}
	probe, err := p.Probe(ctx)
	if err == nil && (time.Since(probe.Now).Abs() > 15*time.Minute || probe.OldestWriter > probe.NewestWriter) {
		return fmt.Errorf("the source's clock is far from ours, or its writers are out of order: %+v", probe)
	}
	return err
}

func checkOverlap(ctx context.Context, s *subject) error {
	p, all, err := s.large(ctx)
	if err != nil {
		return err
	}
	outer, err := p.read(ctx, p.q, p.q.Schema.Columns, func() error {
		counted := make(chan error, 1)
		go func() { counted <- p.counts(ctx, p.q, s.Large.Rows) }()
		inner, err := p.rows(ctx, p.q)
		if err == nil {
			err = sameRows(inner, all)
		}
		return errors.Join(err, <-counted)
	})
	if err != nil {
		return err
	}
	return sameRows(outer, all)
}

var errEnough = errors.New("the reader stopped")

func checkCancelStream(ctx context.Context, s *subject) error {
	p, all, err := s.large(ctx)
	if err != nil {
		return err
	}
	// More often than a pool has connections, in case each loses one.
	for range 10 {
		if _, err := p.read(ctx, p.q, p.q.Schema.Columns, func() error { return errEnough }); !errors.Is(err, errEnough) {
			return errors.Join(errors.New("a read did not reach its first batch"), err)
		}
	}
	if err := p.cover(ctx, []model.Query{p.q}, all); err != nil {
		return fmt.Errorf("after cancelled reads: %w", err)
	}
	return p.exits("a cancelled read")
}

// exits detaches. A call that still runs keeps the plugin from exiting cleanly.
func (p *session) exits(after string) error {
	if p.Close(); !p.ExitedCleanly() {
		return fmt.Errorf("after %s, the plugin did not exit when the host detached: a call may ignore its context", after)
	}
	return nil
}

// startSlow returns once the slow read is under way. Its error comes on ended.
func (s *subject) startSlow(ctx context.Context, p *session) (ended chan error, err error) {
	ended = make(chan error, 1)
	go func() {
		_, err := p.Read(ctx, p.q, options(p.q.Schema.Columns), func(column.Batch) error { return nil })
		ended <- err
	}()
	select {
	case err := <-ended:
		return nil, errors.Join(errors.New("the slow read ended at once"), err)
	case <-time.After(300 * time.Millisecond):
		return ended, s.awaitRunning(ctx, true)
	}
}

// awaitRunning waits until the server is, or is not, at work on the slow read.
func (s *subject) awaitRunning(ctx context.Context, want bool) error {
	if s.Slow.Running == nil {
		return nil
	}
	p, err := s.describe(ctx, *s.Slow.Running)
	if err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < patience; time.Sleep(50 * time.Millisecond) {
		if rows, err := p.rows(ctx, p.q); err != nil || len(rows) > 0 == want {
			return err
		}
	}
	if want {
		return errors.New("the running relation never showed the slow read")
	}
	return errors.New("the server still runs the slow read")
}

func checkCancelSlow(ctx context.Context, s *subject) error {
	if s.Slow == nil {
		return missing("slow relation")
	}
	p, err := s.describe(ctx, s.Slow.Relation)
	if err != nil {
		return err
	}
	reading, cancel := context.WithCancel(ctx)
	defer cancel()
	ended, err := s.startSlow(reading, p)
	if err != nil {
		return err
	}
	cancel()
	<-ended
	if err := s.awaitRunning(ctx, false); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := p.Describe(limited, p.q); err != nil {
		return fmt.Errorf("after a cancelled read: %w", err)
	}
	return p.exits("a cancelled read")
}

func checkDetach(ctx context.Context, s *subject) error {
	if s.Slow == nil {
		plugin, err := s.launch(ctx)
		if err == nil && s.closed == "" {
			_, err = open(ctx, plugin, s.Source)
		}
		if err != nil {
			return err
		}
		return (&session{Plugin: plugin}).exits("its start")
	}
	p, err := s.describe(ctx, s.Slow.Relation)
	if err != nil {
		return err
	}
	ended, err := s.startSlow(ctx, p)
	if err != nil {
		return err
	}
	if err := p.exits("the start of a slow read"); err != nil {
		return err
	}
	if <-ended == nil {
		return errors.New("a read that was cut off ended as if it were whole")
	}
	return s.awaitRunning(ctx, false)
}
