package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

// object puts a source into a bucket, and returns its event.
func (b *bed) object(bucket testbed.Bucket, name, content string) Event {
	must(b, bucket.Put(testbed.Object{Name: name, Data: []byte(content)}))
	return Event{Source: bucket.Scheme + "://" + bucket.Name + "/" + name}
}

// openToOthers returns what the group or other users may open in the destination, or that itself.
func (b *bed) openToOthers() (names []string) {
	must(b, filepath.Walk(b.out, func(name string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&0o077 != 0 {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestAllThatIsStoredForAPrivateSourceIsPrivate(t *testing.T) {
	bucket := testbed.FakeS3(t, nil)
	for kind, prepare := range map[string]func(*bed) (root string, e Event){
		"in a closed folder": func(b *bed) (string, Event) {
			must(b, os.Chmod(b.in, 0o700))
			return b.in, b.source(name, "trace")
		},
		"in a bucket": func(b *bed) (string, Event) { return bucket.URL(""), b.object(bucket, name, "trace") },
	} {
		for _, share := range []bool{false, true} {
			t.Run(fmt.Sprint(kind, ", shared: ", share), func(t *testing.T) {
				b := newBed(t)
				root, e := prepare(b)
				r := b.runner(func(c *Config) { c.Roots, c.ShareOutputs = []string{root}, share })
				must(t, r.Check(t.Context()))
				b.run(r, e, "gzip", "table")
				if open := b.openToOthers(); (len(open) > 0) != share {
					t.Errorf("others can open %q", open)
				}
			})
		}
	}
}

func TestAnEventFindsTheSourceThatAKilledJobSetAside(t *testing.T) {
	b := newBed(t)
	b.source("run1/.aftertrace-tmp.AAAAAAAA.rank0.pt.trace.json", "trace")
	r := b.runner(func(c *Config) { c.DeleteSource = true })
	b.run(r, Event{Source: filepath.Join(b.in, name)}, "gzip", "table")
	b.wantTraces("trace")
	if left := testbed.ReadTree(t, b.in); len(left) > 0 {
		t.Errorf("the source folder holds %q", left)
	}
}

func TestAReusedNameIsDeletedOnlyWhereTheConditionHolds(t *testing.T) {
	for honoured, wrap := range map[bool]func(http.Handler) http.Handler{true: testbed.HonourIfMatch, false: nil} {
		b, bucket := newBed(t), testbed.FakeS3(t, wrap)
		r := b.runner(func(c *Config) { c.Roots, c.DeleteSource = []string{bucket.URL("")}, true })
		if first := b.run(r, b.object(bucket, name, "first"), "gzip", "table"); !first.Deleted {
			t.Errorf("the first trace is kept: %s", first.Kept)
		}
		second := b.run(r, b.object(bucket, name, "second"), "gzip", "table")
		if second.Deleted != honoured || !honoured && !strings.Contains(second.Kept, "conditional delete") {
			t.Errorf("with the condition honoured: %v, got %+v", honoured, second)
		}
	}
}

func TestJobsShareTheScratchSpace(t *testing.T) {
	const space, sourceSize, jobCount = 100, 40, 12
	b, bucket := newBed(t), testbed.FakeS3(t, nil)
	var used atomic.Int64
	r := b.runner(func(c *Config) {
		c.Roots = []string{bucket.URL("")}
		c.Stages[1] = before(c.Stages[1], func(context.Context, *Job) error {
			defer used.Add(-sourceSize)
			if now := used.Add(sourceSize); now > space {
				t.Errorf("%d bytes are in use", now)
			}
			for range 1000 {
				runtime.Gosched()
			}
			return nil
		})
		// With this, two jobs that hold their sources each wait for more than is left.
		c.Stages[1].Scratch = func([]File) int64 { return 30 }
	})
	r.scratch.FreeSpace = func() int64 { return space }
	var jobs sync.WaitGroup
	for i := range jobCount {
		e := b.object(bucket, fmt.Sprint(i, ".json"), strings.Repeat("x", sourceSize))
		jobs.Go(func() { b.run(r, e, "gzip", "table") })
	}
	jobs.Wait()
	if got := len(b.verified()); got != jobCount {
		t.Errorf("stored %d traces", got)
	}
}

func TestAnArchivedSourceIsNotRetried(t *testing.T) {
	b, bucket := newBed(t), testbed.FakeS3(t, nil)
	isRead := func(r *http.Request) bool { return r.Method == http.MethodGet }
	archive := bucket.Behind(t, bucket.RefuseWhen(isRead, http.StatusForbidden, "InvalidObjectState"))
	r := b.runner(func(c *Config) { c.Roots = []string{archive.URL("")} })
	_, err := r.Run(t.Context(), b.object(bucket, name, "trace"))
	wantError(t, err, "is archived")
	if !errors.Is(err, ErrPermanent) {
		t.Errorf("%v is not permanent", err)
	}
}

func TestAFolderWithOtherContentOfTheSameSizeAndTimeIsStoredToo(t *testing.T) {
	b := newBed(t)
	file, folder := b.source("w/sysinfo.csv", "first").Source, Event{Source: b.in + "/w"}
	first := b.run(b.runner(), folder, "gzip", "table").Manifest
	testbed.Until(t, "the next tick", func() bool { return time.Since(first.Finished) > 20*time.Millisecond })
	b.source("w/sysinfo.csv", "other")
	must(t, os.Chtimes(file, time.Time{}, first.Source.ModTime))
	if second := b.run(b.runner(), folder, "gzip", "table").Manifest; second.Key == first.Key {
		t.Errorf("both are stored as %s", first.Key)
	}
}

func TestAFullScratchDiskIsNamedBeforeTheSourceIsFetched(t *testing.T) {
	b, bucket, scratch := newBed(t), testbed.FakeS3(t, nil), t.TempDir()
	huge := bucket.Behind(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.Method != http.MethodHead {
			t.Errorf("got a %s request", r.Method)
		}
		w.Header().Set("Content-Length", fmt.Sprint(1<<60))
	})
	r := b.runner(func(c *Config) { c.Roots, c.Scratch = []string{huge.URL("")}, scratch })
	_, err := r.Run(t.Context(), Event{Source: "s3://traces/huge.json"})
	wantError(t, err, "the scratch folder "+scratch+" is full (the copy needs 1.0 EiB")
}
