package store

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

var must = testbed.Must

func TestMain(m *testing.M) {
	testbed.Isolate()
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, still wins
	os.Exit(m.Run())
}

func open(t testing.TB, url string) Store {
	t.Helper()
	at, err := Parse(url)
	must(t, err)
	opener := new(Opener)
	t.Cleanup(opener.Close)
	s, err := opener.Open(t.Context(), at)
	must(t, err)
	return s
}

// large takes three parts to upload.
var large = sync.OnceValue(func() []byte {
	data := make([]byte, 2*partSize+12345)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

func wantContent(t *testing.T, s Store, key string, want []byte) {
	t.Helper()
	if got, err := ReadFile(t.Context(), s, key); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s has %d bytes (%v), and they are not the %d that were written", key, len(got), err, len(want))
	}
}

func wantAbsent(t *testing.T, s Store, key string) {
	t.Helper()
	if _, err := s.Stat(t.Context(), key); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Stat(%s) = %v, want ErrNotExist", key, err)
	}
}

func names(t *testing.T, s Store, dir string) (all []string) {
	t.Helper()
	must(t, s.ReadDir(t.Context(), dir, func(i Info) error {
		if i.Dir {
			i.Name += "/"
		}
		all = append(all, i.Name)
		return nil
	}))
	return all
}

// unreadable stands for an entry with an error in a list of keys.
const unreadable = "(unreadable)"

// wantKeys checks the files below a folder, as Walk gives them and as ReadDir does, and that Stat agrees with both.
func wantKeys(t *testing.T, s Store, folder string, want ...string) {
	t.Helper()
	var got []string
	add := func(key string, listed Info) error {
		if errors.Is(listed.Err, ErrUnusableKey) {
			got = append(got, unreadable)
			return nil
		}
		got = append(got, key)
		info, err := s.Stat(t.Context(), key)
		if !info.Same(listed) || listed.ModTime.IsZero() || listed.Name != path.Base(key) {
			t.Errorf("%s is listed as %+v, and Stat gives %+v", key, listed, info)
		}
		return err
	}
	var descend func(folder string) error
	descend = func(folder string) error {
		return s.ReadDir(t.Context(), folder, func(info Info) error {
			if info.Dir {
				return descend(path.Join(folder, info.Name))
			}
			return add(path.Join(folder, info.Name), info)
		})
	}
	walk := func(folder string) error { return s.Walk(t.Context(), folder, add) }
	slices.Sort(want)
	for method, list := range map[string]func(string) error{"Walk": walk, "ReadDir": descend} {
		got = nil
		must(t, list(folder))
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", method, got, want)
		}
	}
}

// suite is what every store must do. Each case gets an empty one.
var suite = map[string]func(*testing.T, Store){
	"a file appears whole at its commit": func(t *testing.T, s Store) {
		for i, data := range [][]byte{{}, []byte("small"), large()[:smallObject+1], large()} {
			key := fmt.Sprint("dir/", i, ".json.gz")
			w, err := s.Create(t.Context(), key, Exclusive)
			must(t, err)
			for chunk := range slices.Chunk(data, 300_000) {
				_, err := w.Write(chunk)
				must(t, err)
			}
			wantAbsent(t, s, key)
			must(t, w.Commit(t.Context()))
			w.Abort()
			wantContent(t, s, key, data)
			if info, err := s.Stat(
				t.Context(),
				key,
			); err != nil || info.Size != int64(len(data)) ||
				info.ModTime.IsZero() {
				t.Errorf("Stat = %+v, %v", info, err)
			}
		}
	},
	"an abort or a cancellation leaves what was there": func(t *testing.T, s Store) {
		must(t, WriteFile(t.Context(), s, "old", Replace, []byte("old")))
		for _, data := range [][]byte{[]byte("small"), large()} {
			for _, key := range []string{"old", "new"} {
				ctx, cancel := context.WithCancel(t.Context())
				w, err := s.Create(ctx, key, Replace)
				must(t, err)
				_, err = w.Write(data)
				must(t, err)
				if key == "new" {
					w.Abort()
				} else {
					cancel()
				}
				if w.Commit(ctx) == nil {
					t.Error("Commit succeeded")
				}
				cancel()
			}
		}
		wantContent(t, s, "old", []byte("old"))
		if got := names(t, s, ""); !slices.Equal(got, []string{"old"}) {
			t.Errorf("the store holds %q", got)
		}
	},
	"only Replace replaces": func(t *testing.T, s Store) {
		must(t, WriteFile(t.Context(), s, "k", Exclusive, []byte("first")))
		before, err := s.Stat(t.Context(), "k")
		must(t, err)
		for _, data := range [][]byte{[]byte("second"), large()} {
			if err := WriteFile(t.Context(), s, "k", Exclusive, data); !errors.Is(err, fs.ErrExist) {
				t.Errorf("writing %d bytes gives %v, want ErrExist", len(data), err)
			}
		}
		wantContent(t, s, "k", []byte("first"))
		must(t, WriteFile(t.Context(), s, "k", Replace, []byte("the third")))
		wantContent(t, s, "k", []byte("the third"))
		if after, _ := s.Stat(t.Context(), "k"); after.Same(before) {
			t.Error("the change does not show")
		}
	},
	"one of many exclusive writers wins": func(t *testing.T, s Store) {
		var wins atomic.Int32
		var writers sync.WaitGroup
		for i := range 8 {
			writers.Go(func() {
				if err := WriteFile(t.Context(), s, "claim", Exclusive, []byte{byte(i)}); err == nil {
					wins.Add(1)
				} else if !errors.Is(err, fs.ErrExist) {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		if wins.Load() != 1 {
			t.Errorf("%d won", wins.Load())
		}
	},
	"names stay as they are": func(t *testing.T, s Store) {
		keys := []string{"100%.json", "a b+c.json", "q?x=1#y.json", "sub/x", "трасса.json"}
		for _, key := range keys {
			must(t, WriteFile(t.Context(), s, "run/"+key, Exclusive, []byte(key)))
			wantContent(t, s, "run/"+key, []byte(key))
		}
		must(t, WriteFile(t.Context(), s, "run2/other", Exclusive, nil))
		keys[3] = "sub/"
		if got := names(t, s, "run"); !slices.Equal(got, keys) {
			t.Errorf("listed %q, want %q", got, keys)
		}
	},
	"what is missing says so": func(t *testing.T, s Store) {
		must(t, WriteFile(t.Context(), s, "k", Replace, nil))
		must(t, s.Remove(t.Context(), "k"))
		wantAbsent(t, s, "k")
		_, err := s.Open(t.Context(), "k")
		if _, inspectErr := Inspect(
			t.Context(),
			s,
			"k",
			nil,
		); !errors.Is(err, fs.ErrNotExist) ||
			!errors.Is(inspectErr, fs.ErrNotExist) {
			t.Errorf("Open gives %v, and Inspect %v", err, inspectErr)
		}
	},
	"a walk gives every file below a folder": func(t *testing.T, s Store) {
		for _, key := range []string{"w/a", "w/b/c/d", "w/b.json", "w/q#1/e", "w/dots../f", "w2/other", "top"} {
			must(t, WriteFile(t.Context(), s, key, Replace, []byte(key)))
		}
		must(t, WriteFile(t.Context(), s, "w/empty", Replace, nil))
		wantKeys(t, s, "w", "w/a", "w/b.json", "w/b/c/d", "w/dots../f", "w/empty", "w/q#1/e")
		stop := errors.New("stop")
		if err := s.Walk(t.Context(), "", func(string, Info) error { return stop }); !errors.Is(err, stop) {
			t.Errorf("a walk that is stopped gives %v", err)
		}
	},
	"a check leaves nothing": func(t *testing.T, s Store) {
		must(t, s.Check(t.Context()))
		if got := names(t, s, ""); got != nil {
			t.Errorf("the store holds %q", got)
		}
	},
	"a source is read, and its change noticed": func(t *testing.T, s Store) {
		must(t, WriteFile(t.Context(), s, "w/a", Replace, []byte("aa")))
		must(t, WriteFile(t.Context(), s, "w/sub/b", Replace, []byte("b")))
		if _, err := Inspect(t.Context(), s, "w", nil); !errors.Is(err, ErrFolder) {
			t.Errorf("a plain folder gives %v", err)
		}
		source, err := Inspect(
			t.Context(),
			s,
			"w",
			func(_ fs.FS, names []string) ([]string, error) { return names, nil },
		)
		must(t, err)
		scratch := t.TempDir()
		files, err := source.Open(t.Context(), scratch)
		must(t, err)
		defer files.Close()
		if b, _ := io.ReadAll(
			files.ByName()["sub/b"],
		); string(b) != "b" || source.Size != 3 ||
			len(testbed.ReadTree(t, scratch)) > 0 {
			t.Errorf("read %q of %+v, with %v in scratch", b, source.Info, testbed.ReadTree(t, scratch))
		}
		must(t, WriteFile(t.Context(), s, "w/a", Replace, []byte("longer")))
		if err := files.Remove(t.Context()); !errors.Is(err, ErrChanged) {
			t.Errorf("removing a changed source gives %v", err)
		}
		wantContent(t, s, "w/sub/b", []byte("b"))
	},
}

func TestLocal(t *testing.T) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) { test(t, open(t, t.TempDir()+"/not/yet/there")) })
	}
}

func TestBuckets(t *testing.T) {
	for server, start := range testbed.Buckets {
		t.Run(server, func(t *testing.T) {
			b := start(t)
			for name, test := range suite {
				t.Run(name, func(t *testing.T) { test(t, open(t, b.URL("pre/"+name))) })
			}
			for name, test := range habits {
				t.Run(name, func(t *testing.T) { test(t, place{b, "pre/" + name}) })
			}
			for name, test := range fetches {
				t.Run(name, func(t *testing.T) { test(t, place{b, "pre/" + name}) })
			}
			top := open(t, b.URL(""))
			if got := names(t, top, ""); !slices.Equal(got, []string{"pre/"}) {
				t.Errorf("the URL's path is not kept to: the bucket holds %q", got)
			}
			a, err := top.(*bucket).client.uploader.Attributes(
				t.Context(),
				"pre/a file appears whole at its commit/dir/3.json.gz",
			)
			if err != nil || a.ContentType != "application/gzip" || a.ContentEncoding != "" {
				t.Errorf("a gzip is stored as %+v, %v", a, err)
			}
			if b.S3 != nil {
				if open, err := b.S3.ListMultipartUploads(
					t.Context(),
					&s3.ListMultipartUploadsInput{Bucket: &b.Name},
				); err != nil ||
					len(open.Uploads) > 0 {
					t.Errorf("aborted uploads have left their parts: %+v, %v", open, err)
				}
			}
			b.Name = "missing"
			missing := open(t, b.URL("x"))
			wantRefusal(t, missing.Check(t.Context()), "the bucket does not exist")
			wantRefusal(t, missing.ReadDir(t.Context(), "", nil), "the bucket does not exist")
		})
	}
}

func TestAStoreThatNeverAnswersIsNotWaitedForWithoutEnd(t *testing.T) {
	silent := testbed.FakeS3(t, func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "half") {
				fmt.Fprint(w, "half")
				w.(http.Flusher).Flush()
			}
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
	})
	for _, url := range []string{silent.URL(""), "gs://nothing-listens"} {
		s := open(t, url)
		s.(*bucket).patience = 50 * time.Millisecond
		_, statErr := s.Stat(t.Context(), "k")
		_, readErr := ReadFile(t.Context(), s, "half")
		for _, err := range []error{statErr, readErr, s.ReadDir(t.Context(), "", nil), s.Check(t.Context())} {
			if !errors.Is(err, errNoAnswer) {
				t.Errorf("%s gives %v", url, err)
			}
		}
	}
}

func TestALostConnectionIsNoShortFile(t *testing.T) {
	b := testbed.FakeS3(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Content-Length", "10")
			fmt.Fprint(w, "short")
		})
	})
	s := open(t, b.URL(""))
	must(t, WriteFile(t.Context(), s, "k", Replace, []byte("0123456789")))
	source, err := Inspect(t.Context(), s, "k", nil)
	must(t, err)
	files, err := source.Open(t.Context(), "")
	must(t, err)
	defer files.Close()
	_, err = io.ReadAll(files.List[0])
	if err == nil || errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(err.Error(), "endpoint=") {
		t.Errorf("got %v", err)
	}
}
