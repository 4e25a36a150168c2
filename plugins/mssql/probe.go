package main

import (
	"context"
	"database/sql"
	"errors"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/fail"
)

const (
	clockSQL    = "SELECT SYSDATETIMEOFFSET(), CAST(MIN_ACTIVE_ROWVERSION() AS bigint), CAST(@@DBTS AS bigint)"
	pressureSQL = `SELECT SUM(cntr_value) FROM sys.dm_os_performance_counters
		WHERE counter_name = N'Log Flush Waits/sec' AND instance_name = N'_Total'`
)

// Probe gives rowversions as the writers' ids. Every one that is not yet committed lies
// between the lowest active one and the last issued, so the host's floor waits for them all.
func (s *source) Probe(ctx context.Context) (probe sdk.Probe, err error) {
	var lowestActive, lastIssued int64
	if err := s.db.QueryRowContext(ctx, clockSQL).Scan(&probe.Now, &lowestActive, &lastIssued); err != nil {
		return probe, classify(err)
	}
	if oldest, newest := uint64(lowestActive), uint64(lastIssued); oldest <= newest {
		probe.OldestWriter, probe.NewestWriter = oldest, newest
	}
	if s.countersDenied.Load() {
		return probe, nil
	}
	var waits sql.NullInt64
	err = classify(s.db.QueryRowContext(ctx, pressureSQL).Scan(&waits))
	if _, refused := errors.AsType[mssql.Error](err); refused && fail.ClassOf(err) == fail.Permanent {
		s.countersDenied.Store(true)
		return probe, nil
	}
	if waits.Valid {
		probe.Pressure = &waits.Int64
	}
	return probe, err
}
