package main

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/rivet-export/rivet/sdk"
)

// clockSQL does not depend on the session's time zone, which a read may have set.
const clockSQL = `SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)),
	TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', @@global.time_zone))`

func (s *source) Probe(ctx context.Context) (probe sdk.Probe, err error) {
	err = s.withConn(ctx, func(conn *sql.Conn) error {
		var micros int64
		var offset int
		if err := conn.QueryRowContext(ctx, clockSQL).Scan(&micros, &offset); err != nil {
			return err
		}
		probe.Now = time.UnixMicro(micros).In(time.FixedZone("", offset))
		err := conn.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Innodb_log_waits'").Scan(new(string), &probe.Pressure)
		if errors.Is(err, sql.ErrNoRows) {
			return nil // a server without InnoDB
		}
		return err
	})
	return probe, err
}
