package client

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/internal/wire"
	"github.com/rivet-export/rivet/sdk/model"
)

// LongestCall is the default of Plugin.CallLimit.
const LongestCall = 10 * time.Minute

// SilenceLimit is how long a call about q may keep the host waiting, or 0 for no limit.
// Between two messages, a healthy source may connect, wait for a lock and run a few statements.
func SilenceLimit(q model.Query) time.Duration {
	if q.StatementTimeout <= 0 {
		return 0
	}
	const connecting, year = 15 * time.Second, 365 * 24 * time.Hour
	return 4*min(q.StatementTimeout, year) + min(q.LockTimeout, year) + connecting
}

// silence counts the ticks for which the host has waited on one call.
type silence struct {
	ticks atomic.Int64
	busy  atomic.Bool
}

// except runs the host's own work, which is no fault of the plugin's however long it takes.
func (s *silence) except(work func() error) error {
	s.busy.Store(true)
	defer s.busy.Store(false)
	return work()
}

func (s *silence) heard() { s.ticks.Store(0) }

// bound cancels a call that is silent for limit, and gives the plugin up. Like watch, it
// counts ticks rather than time. The caller must call end.
func (p *Plugin) bound(ctx context.Context, call string, limit time.Duration) (_ context.Context, _ *silence, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	s := new(silence)
	if limit > 0 {
		go func() {
			for tick := time.Tick(wire.Heartbeat); s.ticks.Load() < int64(limit/wire.Heartbeat); {
				select {
				case <-ctx.Done():
					return
				case <-tick:
					if !s.busy.Load() {
						s.ticks.Add(1)
					}
				}
			}
			p.broken.Store(true)
			cancel(fail.Transient.Errorf("the %s plugin left %s unanswered for %s", p.name, call, limit).WithCode("RIVET_PLUGIN_HUNG").
				WithRemedy("if the source is just slow, raise tuning.statement_timeout_s; otherwise report this to the plugin's authors"))
		}()
	}
	return ctx, s, func() { cancel(nil) }
}
