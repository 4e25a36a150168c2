package main

import (
	"fmt"
	"io"
	"time"

	"github.com/rivet-export/rivet/host/config"
	"github.com/rivet-export/rivet/host/progress"
	"github.com/rivet-export/rivet/host/state"
	"github.com/rivet-export/rivet/sdk/fail"
)

type metricsCommand struct {
	configFlag
	someExports
	jsonFlag
	Last uint32 `short:"l" default:"20" help:"How many runs."`
}

func (c *metricsCommand) Run() error {
	return c.withState(state.Peek, func(_ *config.Config, db *state.DB) error {
		runs, err := db.Metrics(c.Export, int(c.Last))
		if err != nil {
			return err
		}
		return c.print(runs, table(runs, "No runs are recorded.", "RUN\tSTATUS\tMODE\tROWS\tFILES\tSIZE\tTIME\tPEAK MB\tRETRIES\tERROR", func(m state.Metric) []any {
			took := progress.Duration(time.Duration(m.DurationMS) * time.Millisecond)
			return []any{m.RunID, m.Status, m.Mode, m.Rows, m.Files, progress.Bytes(m.Bytes), took, m.PeakRSSMB, m.Retries, m.Error}
		}))
	})
}

type journalCommand struct {
	configFlag
	oneExport
	Last  uint32 `short:"l" default:"5" help:"How many runs."`
	RunID string `name:"run-id" placeholder:"ID" help:"Only this run."`
}

func (c *journalCommand) Run() error {
	return c.withState(state.Peek, func(loaded *config.Config, db *state.DB) error {
		journals, err := db.Journals(c.Export, c.RunID, int(c.Last))
		if err == nil && len(journals) == 0 {
			if _, err = loaded.Select(c.Export); err == nil && c.RunID != "" {
				err = fail.Permanent.Errorf("there is no journal of run %q", c.RunID).WithRemedy("`rivet metrics` lists the run ids")
			}
		}
		if err != nil {
			return err
		}
		return jsonFlag{}.print(nil, func(w io.Writer) {
			if len(journals) == 0 {
				fmt.Fprintln(w, "No runs are recorded.")
			}
			for _, j := range journals {
				fmt.Fprintln(w, j.RunID)
				for _, entry := range j.Entries {
					for event, details := range entry.Event {
						fmt.Fprintf(w, "  %s  %-20s  %s\n", entry.At.Format("15:04:05.000"), event, details)
					}
				}
			}
		})
	})
}
