package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/socket"
)

type verdict struct {
	class  fail.Class
	remedy string
}

var (
	lost         = verdict{fail.Transient, "check the network and the server"}
	tooMany      = verdict{fail.Transient, "lower `parallel`, or raise the connection limit"}
	exhausted    = verdict{fail.Transient, "run again when the server has memory and disk to spare"}
	notServing   = verdict{fail.Transient, "run again when the server is up"}
	conflict     = verdict{fail.Transient, "run again"}
	badLogin     = verdict{fail.Permanent, "check the user, the password and the hosts that the account may connect from"}
	notGranted   = verdict{fail.Permanent, "check the names, and grant the user SELECT on the table"}
	notReadOnly  = verdict{fail.Permanent, "Rivet only reads: remove what writes or locks rows from the query"}
	badStatement = verdict{fail.Permanent, "check the export's table, query and column names"}
)

// verdicts is keyed by error number.
var verdicts = map[uint16]verdict{
	1040: tooMany, 1203: tooMany, 1226: tooMany, 1461: tooMany,
	1021: exhausted, 1037: exhausted, 1041: exhausted, 1114: exhausted, 1135: exhausted,
	1047: notServing, 1053: notServing, 3032: notServing,
	1927: lost, 2002: lost, 2003: lost, 2006: lost, 2013: lost, 3169: lost, 4031: lost, 9001: lost,
	1213: conflict, 1412: conflict, 1615: conflict,
	1045: badLogin, 1130: badLogin, 1251: badLogin, 1698: badLogin,
	1044: notGranted, 1142: notGranted, 1143: notGranted, 1370: notGranted,
	1792: notReadOnly,
	1038: {fail.Permanent, "raise sort_buffer_size, or index the columns that the export sorts by"},
	1046: {fail.Permanent, "put the database in the source's URL, or before the table's name"},
	1049: {fail.Permanent, "check the database's name"},
	1060: {fail.Permanent, "give each column of the query a name of its own, with AS"},
	1205: {fail.Transient, "run again when the lock is gone, or raise tuning.lock_timeout_s"},
	1317: {fail.Permanent, "ask who cancelled the query, then run again"},
	3159: {fail.Permanent, "set source.tls.mode"},
}

func serverError(prefix string, e *mysql.MySQLError) error {
	v, listed := verdicts[e.Number]
	switch class := string(e.SQLState[:2]); {
	case listed:
	case class == "08":
		v = lost
	case class == "42":
		v = badStatement
	default:
		v = verdict{fail.Permanent, "check the export's query and the server's log"}
	}
	return v.class.Errorf("%s: %s (error %d)", prefix, strings.ToValidUTF8(e.Message, "?"), e.Number).WithRemedy("%s", v.remedy)
}

// classify gives a class to the error of work on an open connection.
func classify(err error) error {
	if _, classified := errors.AsType[*fail.Error](err); classified {
		return err
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return serverError("MySQL said", e)
	}
	if isNetwork(err) {
		return lost.class.Errorf("the connection to MySQL was lost: %w", err).WithRemedy("%s", lost.remedy)
	}
	return err
}

func isNetwork(err error) bool {
	return socket.Failed(err, driver.ErrBadConn, sql.ErrConnDone, mysql.ErrInvalidConn, mysql.ErrPktSync)
}

func classifyConnect(err error, address string) error {
	prefix := "cannot connect to MySQL at " + address
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return serverError(prefix, e)
	}
	network, _ := errors.AsType[*net.OpError](err)
	v := verdict{fail.Permanent, "check the connection's settings"}
	switch {
	case strings.Contains(err.Error(), "x509: "):
		v.remedy = "set source.tls.ca_file to the authority that signed the server's certificate, and use a host name that it lists"
	case errors.Is(err, mysql.ErrNoTLS):
		v.remedy = "turn on TLS in the server, or set source.tls.mode to disable if the network is trusted"
	case network != nil && network.Op == "remote error":
		v.remedy = "check the TLS settings"
	case errors.Is(err, context.DeadlineExceeded):
		v = verdict{fail.Transient, "check the host, the port and any firewall, or raise connect_timeout in the URL"}
	case isNetwork(err):
		v = verdict{fail.Transient, "check the host and the port, and that the server is running"}
	}
	return v.class.Errorf("%s: %w", prefix, err).WithRemedy("%s", v.remedy)
}
