//go:build !faults

// Package faults lets tests stop the host at a chosen step. Release builds have none of it.
package faults

// At marks a step at which a test may stop the process.
func At(string) {}
