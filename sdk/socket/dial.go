package socket

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"time"
)

var dialer = net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Interval: 10 * time.Second, Count: 3}}

// Dial makes a connection that notices a silent peer within a minute.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return dialer.DialContext(ctx, network, address)
}

// Failed reports whether err is the network's, an early end of the stream, or one of a driver's own signs of those.
func Failed(err error, signs ...error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		slices.ContainsFunc(signs, func(sign error) bool { return errors.Is(err, sign) })
}
