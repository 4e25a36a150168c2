package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rivet-export/rivet/sdk/column"
)

// stall gives a plugin that ignores back-pressure the time to run ahead.
func stall() error {
	time.Sleep(500 * time.Millisecond)
	return nil
}

func checkStall(ctx context.Context, s *subject) error {
	p, all, err := s.large(ctx)
	if err != nil {
		return err
	}
	got, err := p.read(ctx, p.q, p.q.Schema.Columns, stall)
	if err != nil {
		return err
	}
	return sameRows(got, all)
}

const (
	bulkBytes = 128 << 20
	// mostGrowth is what a read may add to the plugin's peak memory.
	mostGrowth = 80 << 20
)

func checkMemory(ctx context.Context, s *subject) error {
	if s.Bulk == nil {
		return missing("bulk relation")
	}
	p, err := s.describe(ctx, *s.Bulk)
	if err != nil {
		return err
	}
	before, err := peakMemory(p.PID())
	if err != nil {
		return Skipped("this system does not report a process's peak memory: " + err.Error())
	}
	size := 0
	_, err = p.Read(ctx, p.q, options(p.q.Schema.Columns), func(batch column.Batch) error {
		first := size == 0
		if size += batch.Size(0, batch.Rows()); size >= bulkBytes {
			return errEnough
		}
		if first {
			return stall()
		}
		return nil
	})
	if !errors.Is(err, errEnough) {
		return errors.Join(fmt.Errorf("the bulk relation ended after %d MiB, and needs %d", size>>20, bulkBytes>>20), err)
	}
	after, err := peakMemory(p.PID())
	if err == nil && after-before > mostGrowth {
		return fmt.Errorf("the plugin grew by %d MiB to send %d MiB: it must fetch no faster than the host reads", (after-before)>>20, size>>20)
	}
	return err
}

func peakMemory(pid int) (bytes int64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &bytes)
	return bytes << 10, err
}
