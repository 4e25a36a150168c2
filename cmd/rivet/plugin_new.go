package main

import (
	"fmt"

	"github.com/rivet-export/rivet/host/scaffold"
)

type pluginNewCommand struct {
	Name string `arg:"" help:"The source's type in a config. The module goes in ./rivet-plugin-NAME."`
	SDK  string `name:"sdk" placeholder:"PATH" help:"The sdk directory of a clone of Rivet."`
}

func (c pluginNewCommand) Run(a *app) error {
	dir, err := scaffold.Write(".", c.Name, c.SDK)
	if err != nil {
		return err
	}
	if err := scaffold.Resolve(a.ctx, dir); err != nil {
		return err
	}
	_, err = fmt.Printf("Made %s. Its README.md says how to test, build and run it.\n", dir)
	return err
}
