package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aftertrace/aftertrace/internal/stall"
	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

// A place is an empty folder in a bucket.
type place struct {
	testbed.Bucket
	folder string
}

func (p place) open(t *testing.T) Store { return open(t, p.URL(p.folder)) }

func (p place) behind(t *testing.T, fault testbed.Fault) Store {
	return open(t, p.Behind(t, fault).URL(p.folder))
}

// put stores an object as another program would, with its name for content.
func (p place) put(name string) error {
	return p.Put(testbed.Object{Name: p.folder + "/" + name, Data: []byte(name)})
}

// holds puts an object, and reports whether the server lists it under that name.
func (p place) holds(t *testing.T, name string) bool {
	if p.put(name) != nil {
		return false
	}
	page, _, err := p.open(t).(*bucket).client.list(t.Context(), query{prefix: p.folder + "/", limit: 100})
	must(t, err)
	return slices.ContainsFunc(page, func(o object) bool { return o.name == p.folder+"/"+name })
}

func wantRefusal(t *testing.T, err error, texts ...string) {
	t.Helper()
	if !errors.Is(err, ErrRefused) {
		t.Errorf("this is no refusal: %v", err)
		return
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q is not in: %v", text, err)
		}
	}
}

// everyOperation returns the errors of one use of each method.
func everyOperation(ctx context.Context, s Store) []error {
	operations := []func() error{
		func() error { _, err := s.Stat(ctx, "k"); return err },
		func() error { _, err := ReadFile(ctx, s, "k"); return err },
		func() error { return s.ReadDir(ctx, "", nil) },
		func() error { return WriteFile(ctx, s, "k", Replace, []byte("data")) },
		func() error { return s.Remove(ctx, "k") },
		func() error { return s.Check(ctx) },
	}
	errs := make([]error, len(operations))
	var running sync.WaitGroup
	for i, operation := range operations {
		running.Go(func() { errs[i] = operation() })
	}
	running.Wait()
	return errs
}

// habits is the part of the suite for buckets: what other programs leave in them, and how real services answer.
var habits = map[string]func(*testing.T, place){
	"an empty object may stand for a folder": func(t *testing.T, p place) {
		for _, name := range []string{"profiles", "profiles/sub", "console/", "empty"} {
			must(t, p.Put(testbed.Object{Name: p.folder + "/" + name}))
		}
		must(t, p.put("profiles.json"))
		if !p.holds(t, "profiles/sub/a.json") {
			t.Skip("the server lists nothing below an object")
		}
		s := p.open(t)
		if _, err := Inspect(t.Context(), s, "profiles", nil); !errors.Is(err, ErrFolder) {
			t.Errorf("Inspect gives %v", err)
		}
		wantKeys(t, s, "", "empty", "profiles.json", "profiles/sub/a.json")
	},
	"a marked blob is a folder even when empty": func(t *testing.T, p place) {
		if p.Scheme != "azblob" {
			t.Skip("only Azure has the mark")
		}
		for _, name := range []string{"bare", "full"} {
			must(
				t,
				p.Put(testbed.Object{Name: p.folder + "/" + name, Metadata: map[string]string{"hdi_isfolder": "true"}}),
			)
		}
		must(t, p.put("full/a"))
		s := p.open(t)
		if info, err := s.Stat(t.Context(), "bare"); err != nil || !info.Dir {
			t.Errorf("Stat = %+v, %v", info, err)
		}
		if got := names(t, s, ""); !slices.Equal(got, []string{"bare/", "full/"}) {
			t.Errorf("listed %q", got)
		}
		wantKeys(t, s, "", "full/a")
	},
	"odd names of other programs are read": func(t *testing.T, p place) {
		keys := []string{"a#1", "100%", "a%20b", "why?", `"quoted"`, "run#2/x", "dots../x", "a__0x41__", "tab\there"}
		if p.Scheme != "azblob" { // which turns it into a slash
			keys = append(keys, `back\slash`)
		}
		for _, key := range keys {
			must(t, p.put(key))
		}
		s := p.open(t)
		wantKeys(t, s, "", keys...)
		for _, key := range keys {
			wantContent(t, s, key, []byte(key))
			must(t, s.Remove(t.Context(), key))
			wantAbsent(t, s, key)
		}
	},
	"odd names that gocloud escaped are read": func(t *testing.T, p place) {
		s := p.open(t)
		keys := []string{"a#1", `q?"%\/x`, "line\nbreak", "dots../x", "a__0x41__", "__0x2f\n", "run#2/ours"}
		for _, key := range keys {
			must(t, s.(*bucket).client.uploader.WriteAll(t.Context(), p.folder+"/"+key, []byte(key), nil))
			wantContent(t, s, key, []byte(key))
		}
		must(t, p.put("run#2/theirs"))
		wantKeys(t, s, "", append(keys, "run#2/theirs")...)
		if err := WriteFile(t.Context(), s, "run#2/theirs", Exclusive, nil); !errors.Is(err, fs.ErrExist) {
			t.Errorf("writing over another program's object gives %v", err)
		}
	},
	"of two names for one path one is reported": func(t *testing.T, p place) {
		s := p.open(t)
		must(t, p.put("a__0x41__"))
		must(t, WriteFile(t.Context(), s, "a__0x41__", Replace, []byte("ours")))
		wantContent(t, s, "a__0x41__", []byte("ours"))
		wantKeys(t, s, "", "a__0x41__", unreadable)
	},
	"folders that a path cannot have get stand-ins": func(t *testing.T, p place) {
		s := p.open(t)
		must(t, p.put("a"))
		must(t, p.put("run/a"))
		for name, key := range map[string]string{"run//a": "run/_empty_/a", "run/./a": "run/_dot_/a", "run/../a": "run/_dotdot_/a"} {
			wantAbsent(t, s, key)
			wantKeys(t, s, path.Dir(key))
			if p.holds(t, name) {
				wantKeys(t, s, "", "a", "run/a", key)
				wantContent(t, s, key, []byte(name))
				must(t, s.Remove(t.Context(), key))
			}
			wantKeys(t, s, "", "a", "run/a")
		}
	},
	"a proxy that tidies names leads to no other object": func(t *testing.T, p place) {
		must(t, p.put("a"))
		if !p.holds(t, "run/../a") {
			t.Skip("the server takes no such name")
		}
		s := p.behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			r.URL.Path = strings.Replace(r.URL.Path, "run/../", "", 1)
			server.ServeHTTP(w, r)
		})
		_, readErr := ReadFile(t.Context(), s, "run/_dotdot_/a")
		for _, err := range []error{readErr, s.Remove(t.Context(), "run/_dotdot_/a")} {
			if err == nil || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %v", err)
			}
		}
		wantContent(t, s, "a", []byte("a"))
	},
	"a name that is no path is reported": func(t *testing.T, p place) {
		must(t, p.put("run/a"))
		want := []string{"run/a"}
		for _, name := range []string{"run/..", "run/data/", "run/_empty_//b"} {
			if p.holds(t, name) {
				want = append(want, unreadable)
			}
		}
		wantKeys(t, p.open(t), "run", want...)
	},
	"an encoded object is read as it is stored": func(t *testing.T, p place) {
		zipped := testbed.Gzip(t, []byte(strings.Repeat("trace", 1000)))
		must(t, p.Put(testbed.Object{Name: p.folder + "/a.json", Data: zipped, ContentEncoding: "gzip"}))
		s := p.open(t)
		wantContent(t, s, "a.json", zipped)
		if info, err := s.Stat(t.Context(), "a.json"); err != nil || info.Size != int64(len(zipped)) {
			t.Errorf("Stat = %+v, %v", info, err)
		}
	},
	"a walk is one listing in pages": func(t *testing.T, p place) {
		for i := range 5 {
			must(t, p.put(fmt.Sprint("run", i, "/a")))
		}
		var requests atomic.Int32
		s := p.behind(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			requests.Add(1)
			server.ServeHTTP(w, r)
		})
		s.(*bucket).pageSize = 2
		var pages []int32
		must(t, s.Walk(t.Context(), "", func(key string, info Info) error {
			if info.ETag == "" {
				t.Errorf("%s has no version", key)
			}
			pages = append(pages, requests.Load())
			return nil
		}))
		if !slices.Equal(pages, []int32{1, 1, 2, 2, 3}) {
			t.Errorf("the files came after these numbers of requests: %v", pages)
		}
	},
	"a walk in sections gives what one listing gives": func(t *testing.T, p place) {
		var want []string
		for i := range 40 {
			want = append(want, fmt.Sprintf("run%02d/a b+c", i))
			must(t, p.put(want[i]))
		}
		s := p.open(t)
		s.(*bucket).pageSize = 2
		for _, starts := range [][]string{
			{"run04", "run09"}, {"run37/a b+c"}, {"a", "run03", "run03/", "run07/gone", "z"},
		} {
			if got, err := walkInSections(t, s, starts...); err != nil || !slices.Equal(got, want) {
				t.Errorf("from %q it gives %q, %v", starts, got, err)
			}
		}
	},
	"progress follows the bytes on a slow link": func(t *testing.T, p place) {
		// The first is sent during Commit, and the second mostly before.
		for _, data := range [][]byte{large()[:5<<20], large()[:partSize+smallObject]} {
			link := &testbed.SlowLink{BytesPerSecond: 40 << 20}
			s := p.behind(t, link.Carry)
			var whileOpen, inCommit gapMeter
			w, err := s.Create(WithProgress(t.Context(), func() { whileOpen.mark(link.Carried()) }), "k", Replace)
			must(t, err)
			_, err = w.Write(data)
			must(t, err)
			inCommit.last = link.Carried()
			must(t, w.Commit(WithProgress(t.Context(), func() { inCommit.mark(link.Carried()) })))
			for _, meter := range []*gapMeter{&whileOpen, &inCommit} {
				if gap := meter.mark(link.Carried()); gap > 1<<20 || link.Carried() < len(data) {
					t.Errorf("of %d bytes, %d crossed with no progress", link.Carried(), gap)
				}
			}
		}
	},
	"a store without conditional writes stores all the same": func(t *testing.T, p place) {
		if p.Scheme != "s3" {
			t.Skip("only S3's look-alikes lack them")
		}
		for _, status := range []int{http.StatusNotImplemented, http.StatusBadRequest} {
			var refused atomic.Int32
			s := p.behind(t, p.RefuseWhen(func(r *http.Request) bool {
				return testbed.IsConditional(r) && refused.Add(1) > 0
			}, status, "NotImplemented"))
			for i, data := range [][]byte{large()[:partSize+1], large()[:smallObject+1], []byte("small")} {
				key := fmt.Sprint(status, "/", i)
				must(t, WriteFile(t.Context(), s, key, Exclusive, data))
				if err := WriteFile(t.Context(), s, key, Exclusive, nil); !errors.Is(err, fs.ErrExist) {
					t.Errorf("a second write gives %v", err)
				}
				wantContent(t, s, key, data)
			}
			if refused.Load() != 2 {
				t.Errorf("the condition was tried %d times, and not once for each kind of request", refused.Load())
			}
		}
	},
	"a check needs no permission to delete": func(t *testing.T, p place) {
		s := p.behind(t, p.RefuseWhen(testbed.IsDelete, http.StatusForbidden, "AccessDenied"))
		for range 3 {
			must(t, s.Check(t.Context()))
		}
		wantKeys(t, s, "", checkKey)
		wantRefusal(t, s.Remove(t.Context(), checkKey), "allow this identity to remove")

		// What is left does not make a later check pass where writing is denied.
		isWrite := func(r *http.Request) bool { return r.Method == http.MethodPut || r.Method == http.MethodPost }
		wantRefusal(
			t,
			p.behind(t, p.RefuseWhen(isWrite, http.StatusForbidden, "AccessDenied")).Check(t.Context()),
			"allow this identity to write",
		)
		if p.Scheme == "gs" { // where replacing an object is deleting it
			must(
				t,
				p.behind(
					t,
					p.RefuseWhen(isWrite, http.StatusForbidden, "no storage.objects.delete access"),
				).Check(t.Context()),
			)
		}
	},
	"a throttled delete is tried again": func(t *testing.T, p place) {
		var deletes atomic.Int32
		isFirstDelete := func(r *http.Request) bool { return testbed.IsDelete(r) && deletes.Add(1) == 1 }
		s := p.behind(t, p.RefuseWhen(isFirstDelete, http.StatusTooManyRequests, "TooManyRequests"))
		must(t, s.Check(t.Context()))
		wantKeys(t, s, "")
	},
	"a refusal has its cause": func(t *testing.T, p place) {
		for status, cause := range map[int]string{http.StatusUnauthorized: "the credentials are wrong", http.StatusForbidden: "permission is denied"} {
			s := p.behind(t, p.RefuseWhen(testbed.Always, status, "AuthorizationPermissionMismatch"))
			for _, err := range everyOperation(t.Context(), s) {
				wantRefusal(t, err, cause, credentialSettings[p.Scheme])
			}
		}
	},
	"an outage is no refusal": func(t *testing.T, p place) {
		for status, code := range map[int]string{http.StatusTooManyRequests: "TooManyRequests", http.StatusServiceUnavailable: "SlowDown"} {
			s := p.behind(t, p.RefuseWhen(testbed.Always, status, code))
			s.(*bucket).patience = 200 * time.Millisecond
			ctx, timer := stall.Watch(t.Context(), 300*time.Millisecond)
			for _, err := range everyOperation(ctx, s) {
				if err == nil || errors.Is(err, ErrRefused) || errors.Is(err, fs.ErrNotExist) {
					t.Errorf("status %d gives %v", status, err)
				}
			}
			timer.Close()
		}
	},
}

// A gapMeter finds the most bytes that crossed a link between two reports of progress.
type gapMeter struct {
	mu           sync.Mutex
	last, widest int
}

func (m *gapMeter) mark(carried int) (widest int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.widest = max(m.widest, carried-m.last)
	m.last = max(m.last, carried)
	return m.widest
}

// BenchmarkSlowLink sends eight files of 40 MB at once over 4 Mbit/s, which takes eleven minutes for each service.
func BenchmarkSlowLink(b *testing.B) {
	for server, start := range testbed.Buckets {
		b.Run(server, func(b *testing.B) {
			link := &testbed.SlowLink{BytesPerSecond: 4_000_000 / 8}
			s := open(b, start(b).Behind(b, link.Carry).URL(""))
			data := slices.Repeat(large(), 3)[:40_000_000]
			var longest time.Duration
			var mu sync.Mutex
			var uploads sync.WaitGroup
			for i := range 8 {
				last := time.Now()
				ctx := WithProgress(b.Context(), func() {
					mu.Lock()
					defer mu.Unlock()
					longest = max(longest, time.Since(last))
					last = time.Now()
				})
				uploads.Go(func() {
					if err := WriteFile(ctx, s, fmt.Sprint(i), Exclusive, data); err != nil {
						b.Error(err)
					}
				})
			}
			uploads.Wait()
			b.ReportMetric(longest.Seconds(), "s-without-progress")
		})
	}
}
