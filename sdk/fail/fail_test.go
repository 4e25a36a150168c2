package fail

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAWrappedErrorKeepsItsClassCodeAndCause(t *testing.T) {
	err := fmt.Errorf("orders: %w", Refused.Errorf("read: %w", io.EOF).WithCode("CODE").WithRemedy("try %d times", 2))
	if err.Error() != "orders: read: EOF; try 2 times" || ClassOf(err) != Refused || CodeOf(err) != "CODE" || !errors.Is(err, io.EOF) {
		t.Errorf("got %q, class %d, code %q", err, ClassOf(err), CodeOf(err))
	}
}

func TestClassOfAPlainError(t *testing.T) {
	for err, want := range map[error]Class{nil: 0, io.EOF: Permanent, fmt.Errorf("read: %w", context.Canceled): Transient} {
		if ClassOf(err) != want || CodeOf(err) != "" {
			t.Errorf("%v: got class %d and code %q, want class %d", err, ClassOf(err), CodeOf(err), want)
		}
	}
}

func TestWorst(t *testing.T) {
	var milder error
	for _, class := range []Class{Permanent, Transient, Refused, Drift, Integrity, Bug} {
		err := class.Errorf("class %d", class)
		if !errors.Is(Worst(milder, err, nil), err) || !errors.Is(Worst(err, milder), err) {
			t.Errorf("%v is not worse than %v", err, milder)
		}
		milder = err
	}
	if err := Worst(nil, nil); err != nil {
		t.Errorf("got %v from no errors", err)
	}
}
