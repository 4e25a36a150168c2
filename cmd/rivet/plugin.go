package main

type pluginCommands struct {
	New pluginNewCommand `cmd:"" help:"Make the Go module of a new source."`
}
