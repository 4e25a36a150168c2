// Package fail gives errors a class, which decides retries and the exit code, and a remedy.
package fail

import (
	"context"
	"errors"
	"fmt"
)

// Class is the kind of a failure. Its value is the exit code.
type Class int

// The classes. The zero Class is success.
const (
	// Permanent means that trying again will not help.
	Permanent Class = iota + 1
	// Transient means that trying again is safe and may help.
	Transient
	// Integrity means that the data is not what it should be.
	Integrity
	// Drift means that the columns changed.
	Drift
	// Refused means that a person has to decide.
	Refused
	// Bug is a fault in the program.
	Bug
)

// Error is a failure with a class.
type Error struct {
	Class Class
	// Code is optional, like RIVET_SOURCE_STATEMENT_TIMEOUT.
	Code string
	// Cause says what went wrong and where.
	Cause error
	// Remedy says what the user can do about it.
	Remedy string
}

// Errorf makes an error of class c, as fmt.Errorf does.
func (c Class) Errorf(format string, args ...any) *Error {
	return &Error{Class: c, Cause: fmt.Errorf(format, args...)}
}

// WithCode sets the code.
func (e *Error) WithCode(code string) *Error {
	e.Code = code
	return e
}

// WithRemedy sets the remedy.
func (e *Error) WithRemedy(format string, args ...any) *Error {
	e.Remedy = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	if e.Remedy == "" {
		return e.Cause.Error()
	}
	return e.Cause.Error() + "; " + e.Remedy
}

func (e *Error) Unwrap() error { return e.Cause }

// ClassOf is the class of err. Cancellation is transient, and an error with no class is permanent.
func ClassOf(err error) Class {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		return Transient
	}
	return Permanent
}

// CodeOf is the code of err, if it has one.
func CodeOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

var gravity = [...]int{Permanent: 1, Transient: 2, Refused: 3, Drift: 4, Integrity: 5, Bug: 6}

// Worst is the error whose class should decide the exit code, or nil.
func Worst(errs ...error) (worst error) {
	for _, err := range errs {
		if gravity[ClassOf(err)] > gravity[ClassOf(worst)] {
			worst = err
		}
	}
	return worst
}
