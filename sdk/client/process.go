package client

import (
	"bytes"
	"context"
	"io"
	"os/exec"
	"strconv"
	"time"
)

// process is the runner.Runner that go-plugin starts. Its own stops reading at a long line of
// stdout, which blocks the plugin, and waits for ever on a child that keeps the pipes open.
type process struct {
	cmd       *exec.Cmd
	handshake *io.PipeReader
	// exited is closed once cmd.ProcessState is set and the output has been read.
	exited chan struct{}
}

func (p *process) start(output io.Writer) error {
	var line *io.PipeWriter
	p.handshake, line = io.Pipe()
	p.cmd.Stdout, p.cmd.Stderr = &firstLine{line: line, rest: output}, output
	p.cmd.SysProcAttr, p.cmd.WaitDelay = ownProcessGroup(), time.Second
	// We never write to its input. The system closes that if we die, even before we attach.
	_, err := p.cmd.StdinPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome
		close(p.exited)
		_ = line.Close()
	}()
	return err
}

func (p *process) hasExited() bool { return closed(p.exited) }

func (p *process) kill() {
	if p.cmd.Process != nil && !p.hasExited() {
		killGroup(p.cmd.Process)
	}
}

func (p *process) Wait(context.Context) error { <-p.exited; return nil }
func (p *process) Kill(context.Context) error { p.kill(); return nil }

func (*process) Start(context.Context) error     { return nil }
func (*process) Diagnose(context.Context) string { return "" }
func (p *process) Stdout() io.ReadCloser         { return p.handshake }
func (*process) Stderr() io.ReadCloser           { return io.NopCloser(io.MultiReader()) }
func (p *process) Name() string                  { return p.cmd.Path }
func (p *process) ID() string                    { return strconv.Itoa(p.cmd.Process.Pid) }

func (*process) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (*process) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}

// firstLine passes the start of the first line to line, and all after it to rest.
type firstLine struct {
	line    io.WriteCloser
	rest    io.Writer
	written int
}

func (f *firstLine) Write(text []byte) (int, error) {
	if f.line == nil {
		return f.rest.Write(text)
	}
	start, rest, ended := bytes.Cut(text, []byte("\n"))
	n, _ := f.line.Write(start[:min(len(start), longestLine-f.written)]) // go-plugin reads to the end
	if f.written += n; ended || f.written == longestLine {
		_ = f.line.Close()
		f.line = nil
	}
	_, err := f.rest.Write(rest)
	return len(text), err
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
