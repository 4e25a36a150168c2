package config

import (
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

// Options are what Load needs from the command.
type Options struct {
	// Params are the values of --param.
	Params map[string]string
	// Spec asks the source plugin named by source.type what it is.
	Spec func(name string) (*pluginv1.GetSpecResponse, error)
}

type places struct{}

// Load reads and checks the config at path.
func Load(path string, o Options) (*Config, error) {
	return nil, fail.Bug.Errorf("the config loader is not written yet")
}

// Select is the export called name, or all of them when name is empty.
func (c *Config) Select(name string) ([]*Export, error) {
	return nil, fail.Bug.Errorf("the config loader is not written yet")
}

// Errorf makes a permanent error that starts with the place of the export's dotted key.
func (e *Export) Errorf(key, format string, args ...any) *fail.Error {
	return fail.Permanent.Errorf(format, args...)
}
