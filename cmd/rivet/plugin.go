package main

type pluginCommands struct {
	Install pluginInstallCommand `cmd:"" help:"Install the plugins that a config pins."`
	Lock    pluginLockCommand    `cmd:"" help:"Record the hashes of the pinned plugins in rivet.lock."`
	Verify  pluginVerifyCommand  `cmd:"" help:"Check the pinned plugins against rivet.lock, as a run does."`
	Upgrade pluginUpgradeCommand `cmd:"" help:"Lock, install and pin another version of a plugin."`
	List    pluginListCommand    `cmd:"" help:"List the bundled and installed plugins."`
	Package pluginPackageCommand `cmd:"" help:"Put a plugin's binary into a mirror folder."`

	New  pluginNewCommand  `cmd:"" help:"Make the Go module of a new source."`
	Test pluginTestCommand `cmd:"" help:"Run the conformance suite on a plugin."`
}
