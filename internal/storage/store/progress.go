package store

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// progressStep is the most that a request sends between two reports of progress.
	progressStep = 32 << 10
	// maxUnsent limits the bytes that the kernel accepts from us ahead of sending them. By default
	// it accepts megabytes, which on a slow link look like a burst of progress and then a long
	// stall. Bytes in flight are not limited.
	maxUnsent = 64 << 10
	// maxFailures is how many requests may fail in a row before sending again no longer counts as
	// progress. The GCS SDK retries without end, and would keep a stall timer from ever firing.
	maxFailures = 5
)

type progressKey struct{}

// A progress counts the bytes of the requests made under one context.
type progress struct {
	moved    func()
	failures atomic.Int32 // since the last request that succeeded
}

// WithProgress returns a context under which each request to a bucket calls moved as its bytes
// cross the network. For a Writer, the contexts of both Create and Commit count. moved must be
// quick, and safe for concurrent use.
func WithProgress(ctx context.Context, moved func()) context.Context {
	outer := progressOf(ctx)
	return context.WithValue(ctx, progressKey{}, &progress{moved: func() {
		outer.moved()
		moved()
	}})
}

// Progress reports that the work under ctx is moving, as its requests to a bucket do.
func Progress(ctx context.Context) { progressOf(ctx).moved() }

func progressOf(ctx context.Context) *progress {
	if p, ok := ctx.Value(progressKey{}).(*progress); ok {
		return p
	}
	return &progress{moved: func() {}}
}

// A progressTransport sends requests and reports their progress. It lies below the SDKs,
// so what they read beforehand for a checksum or a signature does not count.
type progressTransport func(*http.Request) (*http.Response, error)

// Do makes a progressTransport an HTTP client of the AWS SDK.
func (send progressTransport) Do(r *http.Request) (*http.Response, error) { return send.RoundTrip(r) }

func (send progressTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	p := progressOf(r.Context())
	hasBody := r.Body != nil && r.Body != http.NoBody
	if hasBody && p.failures.Load() < maxFailures {
		hooks := &httptrace.ClientTrace{GotConn: limitUnsent}
		r = r.WithContext(httptrace.WithClientTrace(r.Context(), hooks))
		r.Body = &sentBody{countedBody{r.Body, p.moved}}
	}
	response, err := send(r)
	if err != nil || isTemporary(response.StatusCode) {
		p.failures.Add(1)
		return response, err
	}
	p.failures.Store(0)
	p.moved()
	response.Body = &countedBody{response.Body, p.moved}
	return response, nil
}

// isTemporary reports whether an HTTP status stands for throttling or an outage.
func isTemporary(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError
}

// idleConnections are kept for each host. With fewer than there are concurrent readers, many
// requests would open a new one.
const idleConnections = 4 * rangesAtOnce

// useManyConnections gives each concurrent request a connection of its own. HTTP/2 would put them
// all on one, and a store limits the speed of each connection.
func useManyConnections(t *http.Transport) {
	t.MaxIdleConnsPerHost = idleConnections
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	if t.TLSClientConfig != nil {
		t.TLSClientConfig.NextProtos = nil // A cloned transport would still offer HTTP/2.
	}
}

// httpTransport reports progress, and leaves a body with Content-Encoding as it is stored. GCS and
// Azure share it.
var httpTransport = sync.OnceValue(func() http.RoundTripper {
	base, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		// The program has replaced the default.
		base = &http.Transport{Proxy: http.ProxyFromEnvironment}
	}
	base = base.Clone()
	base.DisableCompression = true
	useManyConnections(base)
	return progressTransport(base.RoundTrip)
})

type countedBody struct {
	io.ReadCloser
	moved func()
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.moved()
	}
	return n, err
}

// A sentBody is read in small steps, however large the buffer of its reader is.
type sentBody struct{ countedBody }

func (b *sentBody) Read(p []byte) (int, error) {
	return b.countedBody.Read(p[:min(len(p), progressStep)])
}

// limitUnsent applies maxUnsent to a connection. Where that fails, progress is only coarser.
func limitUnsent(got httptrace.GotConnInfo) {
	conn := got.Conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
	})
}
