package testbed

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Fault is a proxy between a bucket's server and its clients. It either answers a request itself
// or passes it on to the server.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Behind returns the same bucket, reached through a fault. Its Put method and its S3 client still
// reach the server directly.
//
// For GCS, the fault's address is set in the environment, so it applies to every store that the
// test opens afterwards.
func (b Bucket) Behind(t testing.TB, fault Fault) Bucket {
	front := httptest.NewUnstartedServer(nil)
	address, transport := front.Listener.Addr().String(), &http.Transport{DisableCompression: true}
	server := &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", b.address
			if b.Scheme == "gs" {
				// The GCS emulator routes by this header. For S3 it must stay, as it is signed.
				r.Out.Host = b.address
			}
		},
		ModifyResponse: func(r *http.Response) error {
			if upload := r.Header.Get("Location"); upload != "" {
				r.Header.Set("Location", strings.Replace(upload, b.address, address, 1))
			}
			return nil
		},
	}
	front.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fault(w, r, server) })
	front.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			_ = conn.(*net.TCPConn).SetReadBuffer(64 << 10) // A slow link buffers little.
		}
	}
	front.Start()
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
		transport.CloseIdleConnections()
	})
	if b.Scheme == "gs" {
		t.Setenv("STORAGE_EMULATOR_HOST", address)
	}
	behind := b
	behind.Query, behind.address = strings.Replace(b.Query, b.address, address, 1), address
	return behind
}

// Refuse answers a request with an error in the format of the bucket's service. For GCS, code
// becomes the error's reason.
func (b Bucket) Refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("X-Ms-Error-Code", code)
	w.Header().Set("Retry-After-Ms", "1") // spares the test Azure's seconds of backoff
	w.WriteHeader(status)
	if b.Scheme == "gs" {
		const format = `{"error": {"code": %d, "message": %[2]q, "errors": [{"reason": %[2]q}]}}`
		fmt.Fprintf(w, format, status, code)
	} else {
		fmt.Fprintf(w, "<Error><Code>%[1]s</Code><Message>%[1]s</Message></Error>", code)
	}
}

// RefuseWhen returns a fault that refuses the requests that match.
func (b Bucket) RefuseWhen(matches func(*http.Request) bool, status int, code string) Fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if matches(r) {
			b.Refuse(w, r, status, code)
			return
		}
		server.ServeHTTP(w, r)
	}
}

// Always matches every request.
func Always(*http.Request) bool { return true }

// IsDelete matches the deletion of an object.
func IsDelete(r *http.Request) bool {
	return r.Method == http.MethodDelete && !r.URL.Query().Has("uploadId")
}

// IsConditional matches a write to S3 that must not replace an object.
func IsConditional(r *http.Request) bool { return r.Header.Get("If-None-Match") != "" }

// RangeStart returns the first offset that a request asks for, and whether it asks for a range.
func RangeStart(r *http.Request) (start int64, isRange bool) {
	_, err := fmt.Sscanf(cmp.Or(r.Header.Get("Range"), r.Header.Get("X-Ms-Range")), "bytes=%d-", &start)
	return start, err == nil
}

// Hold delays a request until the channel is closed, or its client has gone.
func Hold(r *http.Request, until <-chan struct{}) {
	select {
	case <-until:
	case <-r.Context().Done():
	}
}

// A SlowLink is an uplink that all requests share.
type SlowLink struct {
	BytesPerSecond int

	mu      sync.Mutex
	freeAt  time.Time
	carried int
}

// Carry is a Fault that sends each request's body over the link.
func (l *SlowLink) Carry(w http.ResponseWriter, r *http.Request, server http.Handler) {
	r.Body = slowBody{r.Body, l}
	server.ServeHTTP(w, r)
}

// Carried returns how many bytes have crossed the link.
func (l *SlowLink) Carried() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.carried
}

// reserve returns the time at which n more bytes will have crossed.
func (l *SlowLink) reserve(n int) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); l.freeAt.Before(now) {
		l.freeAt = now
	}
	l.freeAt = l.freeAt.Add(time.Duration(n) * time.Second / time.Duration(l.BytesPerSecond))
	l.carried += n
	return l.freeAt
}

type slowBody struct {
	io.ReadCloser
	link *SlowLink
}

func (b slowBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p[:min(len(p), 32<<10)])
	time.Sleep(time.Until(b.link.reserve(n)))
	return n, err
}

// HonourIfMatch makes the S3 emulator refuse a delete whose If-Match is not the object's ETag, as S3
// does. It is an argument for FakeS3.
func HonourIfMatch(server http.Handler) http.Handler {
	var oneAtATime sync.Mutex
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut || r.Method == http.MethodDelete {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
		}
		if want := r.Header.Get("If-Match"); want != "" && IsDelete(r) {
			head := httptest.NewRecorder()
			server.ServeHTTP(head, httptest.NewRequest(http.MethodHead, r.URL.EscapedPath(), nil))
			if head.Code == http.StatusOK && head.Header().Get("ETag") != want {
				Bucket{Scheme: "s3"}.Refuse(w, r, http.StatusPreconditionFailed, "PreconditionFailed")
				return
			}
		}
		server.ServeHTTP(w, r)
	})
}
