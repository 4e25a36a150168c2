package sqlsource

import (
	"context"
	"time"

	"github.com/rivet-export/rivet/sdk/fail"
)

// FetchTimer cancels a statement when one fetch of its rows takes too long.
type FetchTimer struct {
	limit    time.Duration
	deadline time.Time
	timer    *time.Timer // nil with no limit
	cancel   context.CancelCauseFunc
}

func startFetchTimer(limit time.Duration, cancel context.CancelCauseFunc) *FetchTimer {
	t := &FetchTimer{limit: limit, deadline: time.Now().Add(limit), cancel: cancel}
	if limit > 0 {
		t.timer = time.AfterFunc(limit, func() {
			cancel(fail.Permanent.Errorf("a statement ran for longer than %s", limit).
				WithCode("RIVET_SOURCE_STATEMENT_TIMEOUT").WithRemedy("raise tuning.statement_timeout_s, or make the query cheaper"))
		})
	}
	return t
}

// Except runs wait with the clock stopped. With newFetch, the clock then starts over.
func (t *FetchTimer) Except(wait func() error, newFetch bool) error {
	left := time.Until(t.deadline)
	if newFetch {
		left = t.limit
	}
	running := t.stop()
	err := wait()
	if running {
		t.deadline = time.Now().Add(left)
		t.timer.Reset(left)
	}
	return err
}

func (t *FetchTimer) stop() bool { return t.timer != nil && t.timer.Stop() }
