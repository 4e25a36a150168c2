package source

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/rivet-export/rivet/host/config"
	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

// Session is a connected plugin process, replaced whenever it dies. It serves one export
// at a time, and is safe for concurrent use.
type Session struct {
	// Spec is what the plugin says of itself.
	Spec *pluginv1.GetSpecResponse

	name, dir string
	source    config.Source

	mu       sync.Mutex
	plugin   *client.Plugin
	open     bool
	identity string
}

// Load reads a config, starting its plugin to check the source's settings. It does not connect yet.
func Load(ctx context.Context, path string, params map[string]string) (*config.Config, *Session, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, nil, err
	}
	s := &Session{dir: dir}
	c, err := config.Load(path, config.Options{Params: params, Spec: func(name string) (*pluginv1.GetSpecResponse, error) {
		s.name = name
		err := s.launch(ctx)
		if fail.ClassOf(err) == fail.Transient && ctx.Err() == nil {
			err = s.launch(ctx) // the config's own retries are not known yet
		}
		if err == nil {
			s.Spec = s.plugin.Spec
		}
		return s.Spec, err
	}})
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	s.source = c.Source
	return c, s, nil
}

func (s *Session) launch(ctx context.Context) error {
	path, err := find(s.name)
	if err == nil {
		s.plugin, err = client.Launch(ctx, s.name, path, s.dir)
	}
	return err
}

// Plugin is a live plugin that has reached the database.
func (s *Session) Plugin(ctx context.Context) (*client.Plugin, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.plugin == nil || !s.plugin.Alive() {
		s.stop()
		if err := s.launch(ctx); err != nil {
			return nil, err
		}
	}
	if s.open {
		return s.plugin, nil
	}
	opened, err := s.plugin.Open(ctx, s.source.Connection, s.source.Settings, s.source.Secrets)
	if err != nil {
		return nil, err
	}
	for _, warning := range opened.Warnings {
		slog.Warn(warning)
	}
	s.open, s.identity = true, s.name+" "+opened.Identity
	return s.plugin, nil
}

// Identity names the database, once Plugin has succeeded.
func (s *Session) Identity() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity
}

// PID is the process id of the plugin, or 0.
func (s *Session) PID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.plugin == nil {
		return 0
	}
	return s.plugin.PID()
}

// Close stops the plugin.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
}

func (s *Session) stop() {
	if s.plugin != nil {
		s.plugin.Close()
	}
	s.plugin, s.open = nil, false
}
