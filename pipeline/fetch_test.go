package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aftertrace/aftertrace/internal/stall"
	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

// twoRanges is a size that takes two requests to fetch.
const twoRanges = 9 << 20

func from(bucket testbed.Bucket) func(*Config) {
	return func(c *Config) { c.Roots = []string{bucket.URL("")} }
}

func TestAnObjectThatChangesDuringTheFetchIsNeverStoredAsAMixture(t *testing.T) {
	old, replacement := strings.Repeat("o", twoRanges), strings.Repeat("n", twoRanges)
	for server, start := range testbed.Buckets {
		t.Run(server, func(t *testing.T) {
			b, bucket, replaced := newBed(t), start(t), make(chan struct{})
			delayed := bucket.Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if start, _ := testbed.RangeStart(r); start > 0 {
					testbed.Hold(r, replaced)
				}
				server.ServeHTTP(w, r)
			})
			replace := sync.OnceFunc(func() {
				b.object(bucket, name, replacement)
				close(replaced)
			})
			// This stage can only read the first byte if work starts before the fetch has ended.
			r := b.runner(from(delayed), func(c *Config) {
				c.Stages[1] = before(c.Stages[1], func(_ context.Context, job *Job) error {
					_, err := job.Files()[0].Read(make([]byte, 1))
					replace()
					return err
				})
			})
			b.run(r, b.object(bucket, name, old), "gzip", "table")
			traces := b.verified()
			for key, content := range traces {
				if content != replacement {
					t.Errorf("%s has %d old bytes of %d", key, strings.Count(content, "o"), len(content))
				}
			}
			if len(traces) != 1 {
				t.Errorf("stored %d traces", len(traces))
			}
		})
	}
}

func TestAFailedFetchIsNotTakenForACutTrace(t *testing.T) {
	b, bucket := newBed(t), testbed.FakeS3(t, nil)
	isSecondRange := func(r *http.Request) bool {
		start, _ := testbed.RangeStart(r)
		return start > 0
	}
	failing := bucket.Behind(t, bucket.RefuseWhen(isSecondRange, http.StatusTeapot, "Unforeseen"))
	r := b.runner(from(failing), func(c *Config) {
		c.Stages[1].Run = func(_ context.Context, job *Job) error {
			if _, err := io.Copy(io.Discard, job.Files()[0]); err != nil {
				job.Report(Finding{Code: "truncated", Message: "it is cut"}, true)
			}
			return job.Write("table.txt", func(io.Writer) error { return nil })
		}
	})
	_, err := r.Run(t.Context(), b.object(bucket, name, strings.Repeat("x", twoRanges)))
	wantError(t, err, "Unforeseen")
	if errors.Is(err, ErrPermanent) || len(b.names()) > 0 {
		t.Errorf("it has stored %q, and its error is %v", b.names(), err)
	}
}

// serveSlowly returns a bucket that sends each byte of an object after a pause.
func serveSlowly(t *testing.T, bucket testbed.Bucket, content string, pause time.Duration) testbed.Bucket {
	return bucket.Behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodGet {
			server.ServeHTTP(w, r)
			return
		}
		for _, c := range content {
			select {
			case <-time.After(pause):
			case <-r.Context().Done():
				return
			}
			fmt.Fprintf(w, "%c", c)
			w.(http.Flusher).Flush()
		}
	})
}

func TestOnlyAFetchThatStandsStillIsAStall(t *testing.T) {
	const limit = 500 * time.Millisecond
	content, bucket := strings.Repeat("x", 50), testbed.FakeS3(t, nil)
	limited := func(c *Config) { c.StallTimeout = limit }
	t.Run("moving", func(t *testing.T) {
		b := newBed(t)
		r := b.runner(from(serveSlowly(t, bucket, content, limit/20)), limited)
		b.run(r, b.object(bucket, name, content), "gzip", "table")
		b.wantTraces(content)
	})
	t.Run("stuck", func(t *testing.T) {
		b := newBed(t)
		r := b.runner(from(serveSlowly(t, bucket, content, time.Hour)), limited)
		_, err := r.Run(t.Context(), b.object(bucket, name, content))
		if _, stalled := errors.AsType[*stall.Error](err); !stalled || len(b.names()) > 0 {
			t.Errorf("it has stored %q, and its error is %v", b.names(), err)
		}
	})
}
