// Package client starts a plugin binary and calls it. The host and the conformance
// suite both use it.
package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/status"

	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/internal/wire"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

// Plugin is a running plugin process. Its methods may be called concurrently.
type Plugin struct {
	// Spec is what the plugin says of itself.
	Spec *pluginv1.GetSpecResponse

	name    string
	process *plugin.Client
	cmd     *exec.Cmd
	source  pluginv1.SourceServiceClient
	output  *output
	detach  context.CancelFunc
	gone    chan struct{}
	hung    atomic.Bool
}

const (
	startWait = 20 * time.Second
	// missedBeats is how many heartbeats a plugin may miss before it is killed.
	missedBeats = 15
	// window is how far a plugin may run ahead of the host on one stream.
	window = 2 << 20
	// longestSocketDir leaves room for go-plugin's file name in the address of a socket.
	longestSocketDir = len(syscall.RawSockaddrUnix{}.Path) - len("/plugin4294967295\x00")
)

// Launch starts the plugin called name from path, in the directory dir.
func Launch(ctx context.Context, name, path, dir string) (_ *Plugin, err error) {
	// Otherwise a relative path would start from dir.
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	socketDir, err := os.MkdirTemp("", "rivet")
	if err != nil {
		return nil, fail.Permanent.Errorf("cannot make a socket for the %s plugin: %w", name, err).WithRemedy("set TMPDIR to a writable directory")
	}
	// The socket is needed only to connect. Without it nobody else can, and a kill leaves nothing.
	defer os.RemoveAll(socketDir)
	if runtime.GOOS != "windows" && len(socketDir) > longestSocketDir {
		return nil, fail.Permanent.Errorf("%s is too long for a socket's address", socketDir).WithRemedy("set TMPDIR to a shorter path")
	}

	p := &Plugin{name: name, cmd: exec.Command(path), output: &output{name: name}, gone: make(chan struct{})}
	p.cmd.Dir, p.cmd.SysProcAttr = dir, ownProcessGroup()
	p.cmd.Env = []string{plugin.EnvUnixSocketDir + "=" + socketDir}
	for _, variable := range []string{"PATH", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if value, ok := os.LookupEnv(variable); ok {
			p.cmd.Env = append(p.cmd.Env, variable+"="+value)
		}
	}
	p.process = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: wire.Handshake, Plugins: wire.Plugins(nil), AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd: p.cmd, SkipHostEnv: true, StartTimeout: startWait, AutoMTLS: runtime.GOOS == "windows",
		Logger: hclog.NewNullLogger(), Stderr: p.output, SyncStdout: p.output, SyncStderr: p.output,
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(64 * window),
			grpc.WithReadBufferSize(128 << 10), experimental.WithBufferPool(wire.Frames),
		},
	})
	if err := p.connect(ctx); err != nil {
		p.process.Kill()
		reason, _, _ := strings.Cut(err.Error(), "\n")
		class := fail.Permanent
		if ctx.Err() != nil || p.killed() {
			class = fail.Transient
		}
		return nil, class.Errorf("%s did not start as a Rivet plugin of protocol version %d: %s%s", path, wire.Handshake.ProtocolVersion, reason, p.output.lastWords()).
			WithCode("RIVET_PLUGIN_INCOMPATIBLE").WithRemedy("install the rivet-plugin-%s that was built for this rivet", name)
	}
	if p.Spec.GetName() != name || p.Spec.GetSource() == nil {
		p.Close()
		return nil, fail.Permanent.Errorf("%s is the plugin %q, not the source %q", path, p.Spec.GetName(), name).
			WithCode("RIVET_PLUGIN_INCOMPATIBLE").WithRemedy("install the real rivet-plugin-%s", name)
	}
	return p, nil
}

// killed reports that a signal from elsewhere ended the process before it answered.
// go-plugin has waited for it by now.
func (p *Plugin) killed() bool {
	return p.cmd.ProcessState != nil && !p.cmd.ProcessState.Exited() && !p.hung.Load()
}

func (p *Plugin) connect(ctx context.Context) error {
	protocol, err := p.process.Client()
	if err != nil {
		// go-plugin kills a process that says the wrong thing, or nothing in time.
		p.hung.Store(!strings.Contains(err.Error(), "exited before") && !strings.Contains(err.Error(), "Failed to read any lines"))
		return err
	}
	conn := protocol.(*plugin.GRPCClient).Conn
	p.source = pluginv1.NewSourceServiceClient(conn)
	service := pluginv1.NewPluginServiceClient(conn)
	specCtx, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	if p.Spec, err = service.GetSpec(specCtx, &pluginv1.GetSpecRequest{}); err != nil {
		p.hung.Store(specCtx.Err() != nil)
		return err
	}
	var attached context.Context
	attached, p.detach = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(specCtx, p.detach)()
	beats, err := service.Attach(attached, &pluginv1.AttachRequest{})
	if err == nil {
		// Until its first beat, the plugin would not notice that we detach.
		_, err = beats.Recv()
	}
	if err != nil {
		p.hung.Store(specCtx.Err() != nil)
		return err
	}
	go p.watch(beats)
	return nil
}

// watch kills a plugin that stops beating. It counts ticks rather than time, so that
// a pause of the whole machine is not taken for a hang.
func (p *Plugin) watch(beats pluginv1.PluginService_AttachClient) {
	var missed atomic.Int32
	go func() {
		defer close(p.gone)
		for _, err := beats.Recv(); err == nil; _, err = beats.Recv() {
			missed.Store(0)
		}
	}()
	for tick := time.Tick(wire.Heartbeat); missed.Add(1) <= missedBeats; {
		select {
		case <-tick:
		case <-p.gone:
			return
		}
	}
	p.hung.Store(true)
	_ = p.cmd.Process.Kill() // it may be dead already
}

// PID is the process id.
func (p *Plugin) PID() int { return p.cmd.Process.Pid }

// Alive reports whether the plugin still takes calls.
func (p *Plugin) Alive() bool {
	select {
	case <-p.gone:
		return false
	default:
		return true
	}
}

// Close lets the plugin cancel its queries and exit, and kills it if it does not.
func (p *Plugin) Close() {
	p.detach()
	// go-plugin's own shutdown call can block on a stopped process.
	defer time.AfterFunc(6*time.Second, func() { _ = p.cmd.Process.Kill() }).Stop()
	for !p.process.Exited() {
		time.Sleep(500 * time.Microsecond)
	}
	p.process.Kill()
}

// ExitedCleanly reports, after Close, that the plugin ended its calls and exited unforced.
func (p *Plugin) ExitedCleanly() bool {
	return p.cmd.ProcessState != nil && p.cmd.ProcessState.Success()
}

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
		return &fail.Error{Class: class, Code: f.GetCode(), Cause: errors.New(p.output.mask(f.GetMessage())), Remedy: p.output.mask(f.GetRemedy())}
	}
	switch status.Code(err) {
	case codes.Unavailable, codes.Canceled, codes.Internal:
		select {
		case <-p.gone:
			// Its last words may still be in the pipe.
			for start := time.Now(); !p.process.Exited() && time.Since(start) < wire.Heartbeat; {
				time.Sleep(time.Millisecond)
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
	return fail.Permanent.Errorf("the %s plugin %s", p.name, p.output.mask(fmt.Sprintf(format, args...))).
		WithCode("RIVET_PLUGIN_PROTOCOL").WithRemedy("report this to the plugin's authors")
}
