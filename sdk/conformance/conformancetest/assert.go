package conformancetest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rivet-export/rivet/sdk/fail"
)

// Must panics on an error in a test's setup.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Equal compares two values as Go syntax.
func Equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if g, w := fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want); g != w {
		t.Errorf("%s:\n got %.3000s\nwant %.3000s", what, g, w)
	}
}

// FailsWith checks the class of err, and that each phrase is in its code or its text.
func FailsWith(t testing.TB, err error, class fail.Class, phrases ...string) {
	t.Helper()
	if fail.ClassOf(err) != class {
		t.Errorf("got class %d, want %d: %v", fail.ClassOf(err), class, err)
		return
	}
	for _, phrase := range phrases {
		if !strings.Contains(fmt.Sprint(fail.CodeOf(err), ": ", err), phrase) {
			t.Errorf("%q is not in: %v", phrase, err)
		}
	}
}

// Await polls until find gives n things, and returns them. It ends the test after 20 seconds.
func Await[T any](t testing.TB, n int, what string, find func() []T) []T {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		found := find()
		if len(found) == n {
			return found
		}
		if time.Now().After(deadline) {
			t.Fatalf("there never were %d %s, but: %v", n, what, found)
		}
	}
}
