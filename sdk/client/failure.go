package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/internal/wire"
)

// failure gives the error of a call its class, and masks the secrets in it.
func (p *Plugin) failure(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if f := wire.Failure(err); f != nil {
		class := fail.Class(f.GetClass())
		if class < fail.Permanent || class > fail.Bug {
			class = fail.Permanent
		}
		if class == fail.Bug {
			p.broken.Store(true)
		}
		return &fail.Error{Class: class, Code: f.GetCode(), Cause: errors.New(p.output.mask(f.GetMessage())), Remedy: p.output.mask(f.GetRemedy())}
	}
	switch status.Code(err) {
	case codes.ResourceExhausted:
		if reason := status.Convert(err).Message(); strings.HasPrefix(reason, "grpc: received message") {
			return p.violation("sent an oversized message: %s", strings.TrimPrefix(reason, "grpc: "))
		}
	case codes.Unavailable, codes.Canceled, codes.Internal:
		select {
		case <-p.gone:
			// Its last words may still be in the pipe.
			select {
			case <-p.process.exited:
			case <-time.After(wire.Heartbeat):
			}
			how := "stopped unexpectedly"
			if p.hung.Load() {
				how = "stopped answering and was killed"
			}
			return fail.Transient.Errorf("the %s plugin %s%s", p.name, how, p.output.lastWords()).
				WithCode("RIVET_PLUGIN_CRASHED").WithRemedy("run again, with RIVET_LOG=debug to see its output")
		case <-time.After(wire.Heartbeat):
		}
	}
	return fmt.Errorf("the %s plugin failed: %s", p.name, p.output.mask(status.Convert(err).Message()))
}

// violation is the error for an answer that breaks the protocol.
func (p *Plugin) violation(format string, args ...any) error {
	p.broken.Store(true)
	return fail.Permanent.Errorf("the %s plugin %s", p.name, p.output.mask(fmt.Sprintf(format, args...))).
		WithCode("RIVET_PLUGIN_PROTOCOL").WithRemedy("report this to the plugin's authors")
}
