package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

// startFetch opens the source at a key. A folder counts as one trace.
func startFetch(ctx context.Context, t *testing.T, s Store, key string) *Files {
	t.Helper()
	everything := func(_ fs.FS, names []string) ([]string, error) { return names, nil }
	source, err := Inspect(ctx, s, key, everything)
	must(t, err)
	files, err := source.Open(ctx, t.TempDir())
	must(t, err)
	t.Cleanup(files.Close)
	return files
}

func wantFetched(t *testing.T, files *Files, want ...[]byte) {
	t.Helper()
	for i, file := range files.List {
		if got, err := io.ReadAll(file); err != nil || !bytes.Equal(got, want[i]) {
			t.Errorf("file %d has %d bytes (%v), which are not the %d of its object",
				i, len(got), err, len(want[i]))
		}
	}
	must(t, files.Check())
}

func (p place) putData(t *testing.T, name string, data []byte) {
	must(t, p.Put(testbed.Object{Name: p.folder + "/" + name, Data: data}))
}

// isContentRequest matches a request for the bytes of an object whose name ends in .bin.
func isContentRequest(r *http.Request) bool {
	isAboutMetadata := strings.HasPrefix(r.URL.Path, "/storage/v1/")
	return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".bin") && !isAboutMetadata
}

// A brokenAnswer passes on some bytes of an answer, and then calls stop.
type brokenAnswer struct {
	http.ResponseWriter
	left int
	stop func()
}

func (w *brokenAnswer) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= n; w.left == 0 {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		w.stop()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// A flippedAnswer changes the first byte of an answer.
type flippedAnswer struct {
	http.ResponseWriter
	once sync.Once
}

func (w *flippedAnswer) Write(p []byte) (int, error) {
	w.once.Do(func() { p[0]++ })
	return w.ResponseWriter.Write(p)
}

// fetches is the part of the suite for buckets that is about fetching a source.
var fetches = map[string]func(*testing.T, place){
	"ranges come at once, and each is read as it arrives": func(t *testing.T, p place) {
		p.putData(t, "a.bin", large())
		tailWasRead := make(chan struct{})
		s := p.behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if start, isRange := testbed.RangeStart(r); isRange && start < 2*rangeSize {
				testbed.Hold(r, tailWasRead)
			}
			server.ServeHTTP(w, r)
		})
		files := startFetch(t.Context(), t, s, "a.bin")
		tail := make([]byte, 100)
		_, err := files.List[0].ReadAt(tail, int64(len(large())-len(tail)))
		if err != nil || !bytes.HasSuffix(large(), tail) {
			t.Errorf("the tail is %x, %v", tail, err)
		}
		close(tailWasRead)
		wantFetched(t, files, large())
	},
	"the files of a folder take a request for each range": func(t *testing.T, p place) {
		contents := [][]byte{[]byte("small"), large(), {}, large()[:rangeSize]}
		for i, data := range contents {
			p.putData(t, fmt.Sprint("w/", i, ".bin"), data)
		}
		var whole, ranged atomic.Int32
		s := p.behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if _, isRange := testbed.RangeStart(r); isRange {
				ranged.Add(1)
			} else if isContentRequest(r) {
				whole.Add(1)
			}
			server.ServeHTTP(w, r)
		})
		wantFetched(t, startFetch(t.Context(), t, s, "w"), contents...)
		if whole.Load() != 2 || ranged.Load() != 3 {
			t.Errorf("it asked for %d whole objects and %d ranges", whole.Load(), ranged.Load())
		}
	},
	"an encoded object is fetched as it is stored": func(t *testing.T, p place) {
		// Without compression it is still larger than one range, and is quick to make.
		var buffer bytes.Buffer
		w, err := gzip.NewWriterLevel(&buffer, gzip.NoCompression)
		must(t, err)
		_, err = w.Write(large()[:rangeSize+1000])
		must(t, errors.Join(err, w.Close()))
		zipped := buffer.Bytes()
		must(t, p.Put(testbed.Object{Name: p.folder + "/a.bin", Data: zipped, ContentEncoding: "gzip"}))
		wantFetched(t, startFetch(t.Context(), t, p.open(t), "a.bin"), zipped)
	},
	"an object that changes is never read as a mixture": func(t *testing.T, p place) {
		old := large()[:rangeSize+1000]
		replacements := map[string][]byte{"same size": large()[1 : len(old)+1], "shorter": old[:9]}
		for name, replacement := range replacements {
			p.putData(t, "a.bin", old)
			replaced := make(chan struct{})
			s := p.behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if start, _ := testbed.RangeStart(r); start > 0 {
					testbed.Hold(r, replaced)
				}
				server.ServeHTTP(w, r)
			})
			files := startFetch(t.Context(), t, s, "a.bin")
			_, err := files.List[0].ReadAt(make([]byte, rangeSize), 0)
			must(t, err)
			p.putData(t, "a.bin", replacement)
			close(replaced)
			if _, err := files.List[0].ReadAt(make([]byte, 1), rangeSize); !errors.Is(err, ErrChanged) {
				t.Errorf("%s: reading the second range gives %v", name, err)
			}
			if err := files.Conclude(io.ErrUnexpectedEOF); !errors.Is(err, ErrChanged) {
				t.Errorf("%s: the outcome is %v", name, err)
			}
		}
	},
	"a range that breaks off or stalls goes on where it stopped": func(t *testing.T, p place) {
		p.putData(t, "a.bin", large())
		var mu sync.Mutex
		var starts []int64
		s := p.behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if start, isRange := testbed.RangeStart(r); isRange {
				mu.Lock()
				starts = append(starts, start)
				mu.Unlock()
				switch start {
				case 0:
					w = &brokenAnswer{w, 1000, func() {}}
				case rangeSize:
					w = &brokenAnswer{w, 1000, func() { testbed.Hold(r, nil) }}
				}
			}
			server.ServeHTTP(w, r)
		})
		s.(*bucket).patience = time.Second
		wantFetched(t, startFetch(t.Context(), t, s, "a.bin"), large())
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains(starts, 1000) || !slices.Contains(starts, rangeSize+1000) {
			t.Errorf("the requests started at %v", starts)
		}
	},
	"a server without ranges gives the object in one stream": func(t *testing.T, p place) {
		if p.ChecksSignatures {
			t.Skip("the request's signature covers its range")
		}
		p.putData(t, "a.bin", large())
		s := p.behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			r.Header.Del("Range")
			server.ServeHTTP(w, r)
		})
		wantFetched(t, startFetch(t.Context(), t, s, "a.bin"), large())
	},
	"a byte that changes on its way is noticed": func(t *testing.T, p place) {
		if p.Scheme != "gs" {
			t.Skip("only GCS has a checksum for every object")
		}
		p.putData(t, "a.bin", large())
		s := p.behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if start, _ := testbed.RangeStart(r); start == rangeSize {
				w = &flippedAnswer{ResponseWriter: w}
			}
			server.ServeHTTP(w, r)
		})
		if err := startFetch(t.Context(), t, s, "a.bin").Check(); !errors.Is(err, errWrongCRC) {
			t.Errorf("got %v", err)
		}
	},
}

// zeros is content of any length that takes no memory.
type zeros struct{}

func (zeros) ReadAt(p []byte, _ int64) (int, error) {
	clear(p)
	return len(p), nil
}

// serveZeros returns a store in which every object has this many zeros. Each request for content
// goes through the fault.
func serveZeros(t *testing.T, size int64, fault testbed.Fault) Store {
	server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Get("ETag") == "" {
			w.Header().Set("ETag", `"first"`)
		}
		http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(zeros{}, 0, size))
	})
	b := testbed.FakeS3(t, func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isContentRequest(r) {
				fault(w, r, server)
			} else {
				server(w, r)
			}
		})
	})
	return open(t, b.URL(""))
}

func TestARangeThatIsWaitedForComesFirst(t *testing.T) {
	const size = 3 * rangesAtOnce * rangeSize
	tailIsWanted := make(chan struct{})
	s := serveZeros(t, size, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		// Only one connection ever becomes free.
		switch start, _ := testbed.RangeStart(r); start {
		case 0:
			testbed.Hold(r, tailIsWanted)
		case size - rangeSize:
		default:
			testbed.Hold(r, nil)
		}
		server.ServeHTTP(w, r)
	})
	files := startFetch(t.Context(), t, s, "a.bin")
	read := make(chan error)
	go func() {
		_, err := files.List[0].ReadAt(make([]byte, 10), size-10)
		read <- err
	}()
	testbed.Until(t, "the reader to wait", func() bool {
		files.download.mu.Lock()
		defer files.download.mu.Unlock()
		return files.download.ranges[size/rangeSize-1].wanted
	})
	close(tailIsWanted)
	must(t, testbed.Receive(t, read))
}

func TestAChangeIsNoticedOnAServerThatIgnoresTheCondition(t *testing.T) {
	// The object has its first version again by the end, so only the answer itself can tell.
	s := serveZeros(t, rangeSize+1, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("If-Match") != `"first"` {
			t.Errorf("the condition is %q", r.Header.Get("If-Match"))
		}
		r.Header.Del("If-Match")
		if start, _ := testbed.RangeStart(r); start > 0 {
			w.Header().Set("ETag", `"second"`)
		}
		server.ServeHTTP(w, r)
	})
	if err := startFetch(t.Context(), t, s, "a.bin").Check(); !errors.Is(err, ErrChanged) {
		t.Errorf("got %v", err)
	}
}

func TestAStuckRangeIsGivenUp(t *testing.T) {
	var requests atomic.Int32
	s := serveZeros(t, 10, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		requests.Add(1)
		testbed.Hold(r, nil)
	})
	source, err := Inspect(t.Context(), s, "a.bin", nil)
	must(t, err)
	s.(*bucket).patience = 100 * time.Millisecond
	files, err := source.Open(t.Context(), t.TempDir())
	must(t, err)
	defer files.Close()
	if _, err := io.ReadAll(files.List[0]); !errors.Is(err, errNoAnswer) || requests.Load() > maxAttempts {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestCancellingEndsAWaitOrTheDownload(t *testing.T) {
	s := serveZeros(t, 10, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		testbed.Hold(r, nil)
	})
	ofReader, ofDownload := errors.New("the reader's cause"), errors.New("the download's cause")
	downloading, stopDownload := context.WithCancelCause(t.Context())
	files := startFetch(downloading, t, s, "a.bin")
	reading, stopReader := context.WithCancelCause(t.Context())
	stopReader(ofReader)
	if _, err := io.ReadAll(files.List[0].WithContext(reading)); !errors.Is(err, ofReader) {
		t.Errorf("a cancelled reader gets %v", err)
	}
	stopDownload(ofDownload)
	if _, err := io.ReadAll(files.List[0]); !errors.Is(err, ofDownload) {
		t.Errorf("the reader of a cancelled download gets %v", err)
	}
}

func TestAScratchDiskThatFailsDuringTheDownloadIsNamed(t *testing.T) {
	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: before.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }()
	var requests atomic.Int32
	s := serveZeros(t, rangeSize, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		requests.Add(1)
		server.ServeHTTP(w, r)
	})
	_, err := io.ReadAll(startFetch(t.Context(), t, s, "a.bin").List[0])
	if !strings.Contains(fmt.Sprint(err), "the scratch folder") || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestRequestsDoNotShareAConnectionThroughHTTP2(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	useManyConnections(transport)
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Get(server.URL)
	must(t, err)
	defer response.Body.Close()
	if response.ProtoMajor != 1 {
		t.Errorf("it speaks %s", response.Proto)
	}
}
