package socket

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func kernelMark(raw net.Conn) (mark int) {
	err := must(raw.(*net.TCPConn).SyscallConn()).Control(func(fd uintptr) {
		mark = must(syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT))
	})
	return must(mark, err)
}

// slowEcho answers after Read's patience has run out.
func slowEcho(w http.ResponseWriter, _ *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	for next := []byte{'!'}; err == nil; {
		time.Sleep(3 * patience)
		if _, err = conn.Write(next); err == nil {
			_, err = io.ReadFull(conn, next)
		}
	}
}

func TestBytesArriveWhateverWasExpected(t *testing.T) {
	for _, layout := range []string{"plain", "over TLS", "under TLS"} {
		t.Run(layout, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(slowEcho))
			if layout == "plain" {
				server.Start()
			} else {
				server.StartTLS()
			}
			defer server.Close()
			raw := must(Dial(t.Context(), "tcp", server.Listener.Addr().String()))
			defer raw.Close()
			conn := &Conn{Conn: raw}
			var stream net.Conn = conn
			if layout != "plain" {
				trust := &tls.Config{ServerName: "127.0.0.1", RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
				if layout == "over TLS" {
					conn.Conn = tls.Client(raw, trust)
				} else {
					stream = tls.Client(conn, trust)
				}
			}
			exchange := func(over net.Conn, say, want string) {
				t.Helper()
				must(io.WriteString(over, say))
				got := make([]byte, len(want))
				if _, err := io.ReadFull(over, got); err != nil || string(got) != want {
					t.Fatalf("got %q, %v; want %q", got, err, want)
				}
			}
			exchange(stream, "GET / HTTP/1.0\r\n\r\n", "!")

			for expected, want := range map[int]int{0: 1, lowestMark: 1, 64 << 10: 32 << 10, 1 << 30: highestMark} {
				conn.Expect(expected)
				if must(conn.Read(nil)); kernelMark(raw) != want {
					t.Errorf("expecting %d bytes, the mark is %d and not %d", expected, kernelMark(raw), want)
				}
				exchange(stream, "ab", "ab")
			}

			conn.Expect(1 << 30)
			must(conn.Read(nil))
			if conn.Release(); kernelMark(raw) != 1 {
				t.Fatalf("after Release, the mark is %d", kernelMark(raw))
			}
			if layout != "under TLS" {
				stream = conn.Conn
			}
			exchange(stream, "c", "c")
		})
	}
}
