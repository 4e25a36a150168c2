package export

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/rivet-export/rivet/host/report"
	"github.com/rivet-export/rivet/host/source"
	"github.com/rivet-export/rivet/sdk/model"
)

// probe is a glance at the source. It is empty if that fails, since a run does not depend on it.
func (x *run) probe(ctx context.Context) model.Probe {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	once := x.source
	once.Attempts = 1
	probe, _ := once.Probe(ctx)
	return probe
}

// noteHarm records how the source's counters moved during the run, whoever moved them.
func (x *run) noteHarm(before, after model.Probe) {
	harm := map[string]int64{}
	if before.Pressure != nil && after.Pressure != nil {
		harm["pressure"] = max(*after.Pressure-*before.Pressure, 0)
	}
	if before.TempBytes != nil && after.TempBytes != nil {
		harm["temp_bytes"] = max(*after.TempBytes-*before.TempBytes, 0)
		x.summary.TempBytes = new(harm["temp_bytes"])
	}
	x.summary.Harm = harm
}

// gauge tells from a counter whether the source is under pressure.
type gauge struct {
	last       *int64
	unreadable int
}

// read takes a sample. It knows nothing after an unreadable one, until three in a row count as calm.
func (g *gauge) read(counter *int64) (pressure, known bool) {
	if counter == nil {
		g.unreadable++
		return false, g.unreadable >= 3
	}
	pressure = g.last != nil && *counter > *g.last
	g.last, g.unreadable = counter, 0
	return pressure, true
}

func (p *pacer) adaptFetch(ctx context.Context) {
	const fewestRows = 500
	if pressure, known := p.load.read(p.probe(ctx).Pressure); pressure {
		p.fetchRows = max(p.fetchRows*3/4, min(fewestRows, p.tuning.BatchRows))
	} else if known {
		p.fetchRows = min(p.fetchRows*5/4, p.tuning.BatchRows)
	}
}

func (p *pacer) governWorkers(ctx context.Context, load gauge) {
	for source.Sleep(ctx, 1500*time.Millisecond) == nil {
		pressure, known := load.read(p.probe(ctx).Pressure)
		from := p.workers.Load()
		to, reason := min(from+1, int64(p.export.Parallel)), "the source is calm"
		if pressure {
			to, reason = max(from-1, int64(p.tuning.MinParallel)), "the source is under pressure"
		}
		if known && to != from {
			p.workers.Store(to)
			slog.Info(fmt.Sprintf("%s: going from %d to %d workers", reason, from, to), "export", p.export.Name)
			p.journal.Add(report.ParallelismAdjusted, report.Details{"from": from, "to": to, "reason": reason})
		}
	}
}

// awaitTurn holds worker i back while it is dropped and tasks remain.
func (p *pacer) awaitTurn(ctx context.Context, i int, remaining func() bool) error {
	for int64(i) >= p.workers.Load() && remaining() {
		if err := source.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}
