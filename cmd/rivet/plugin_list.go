package main

import (
	"slices"

	"github.com/rivet-export/rivet/host/config"
	"github.com/rivet-export/rivet/host/plugins/lock"
	"github.com/rivet-export/rivet/host/plugins/release"
	"github.com/rivet-export/rivet/host/plugins/store"
	"github.com/rivet-export/rivet/sdk/fail"
)

type pluginListCommand struct {
	Config string `short:"c" placeholder:"FILE" help:"Also show how the pins of this config stand."`
	jsonFlag
}

type listedPlugin struct {
	Name string `json:"name"`
	// Version is unknown for a bundled plugin, because listing starts nothing.
	Version *string `json:"version"`
	Status  string  `json:"status"`
	Path    string  `json:"path"`
}

func (c *pluginListCommand) Run() error {
	bundle, err := store.Bundled()
	if err != nil {
		return err
	}
	installed, err := store.Default()
	if err != nil {
		return err
	}
	listed, err := c.pinned(installed)
	if err != nil {
		return err
	}
	for _, id := range installed.List() {
		path := installed.Path(id)
		if id.Platform == release.ThisPlatform && !slices.ContainsFunc(listed, func(p listedPlugin) bool { return p.Path == path }) {
			listed = append(listed, listedPlugin{id.Name, &id.Version, "installed", path})
		}
	}
	for _, name := range bundle.Names() {
		if path, err := bundle.Find(name); err == nil {
			listed = append(listed, listedPlugin{name, nil, "bundled", path})
		}
	}
	return c.print(listed, table(listed, "There are no plugins.", "NAME\tVERSION\tSTATUS\tPATH", func(p listedPlugin) []any {
		return []any{p.Name, p.Version, p.Status, p.Path}
	}))
}

func (c *pluginListCommand) pinned(installed store.Store) ([]listedPlugin, error) {
	listed := []listedPlugin{}
	if c.Config == "" {
		return listed, nil
	}
	pins, err := config.LoadPins(c.Config)
	if err != nil {
		return nil, err
	}
	locked, err := lock.Read(pins.Dir)
	if err != nil {
		return nil, err
	}
	for _, pin := range pins.All {
		id, status := pin.ID(), "pinned"
		if hash, ok := locked.Hashes[id]; !ok {
			status += ", not locked"
		} else if err := installed.Check(id, hash); fail.CodeOf(err) == store.CodeNotInstalled {
			status += ", not installed"
		} else if fail.CodeOf(err) == store.CodeMismatch {
			status += ", modified"
		} else if err != nil {
			return nil, err
		}
		listed = append(listed, listedPlugin{id.Name, &id.Version, status, installed.Path(id)})
	}
	return listed, nil
}
