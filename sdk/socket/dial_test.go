package socket

import (
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
)

func TestFailed(t *testing.T) {
	sign := errors.New("bad connection")
	for err, want := range map[error]bool{
		io.EOF: true, io.ErrUnexpectedEOF: true, &net.OpError{Op: "read", Err: errors.New("reset")}: true, sign: true,
		errors.New("syntax error"): false,
	} {
		if got := Failed(fmt.Errorf("wrapped: %w", err), sign); got != want {
			t.Errorf("%v: got %t", err, got)
		}
	}
}
