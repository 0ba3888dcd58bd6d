package sidefolder

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aftertrace/aftertrace/internal/storage/store"
	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
	"github.com/aftertrace/aftertrace/pipeline"
	"github.com/aftertrace/aftertrace/stages"
)

var must = testbed.Must

const trace = `{"traceEvents": [
	{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 1, "dur": 2}]}`

func TestMain(m *testing.M) {
	testbed.Isolate()
	os.Exit(m.Run())
}

// A destination holds traces that the real stages have stored.
type destination struct {
	store.Store
	t      *testing.T
	opener *store.Opener
}

func newDestination(t *testing.T, url, sources string, keys ...string) destination {
	config := stages.Default(stages.Options{})
	config.Dest, config.Roots = url, []string{sources}
	runner, err := pipeline.NewRunner(t.Context(), config)
	must(t, err)
	defer runner.Close()
	for _, key := range keys {
		source := testbed.WriteFile(t, sources, key, []byte(trace))
		_, err := runner.Run(t.Context(), pipeline.Event{Source: source})
		must(t, err)
	}
	at, err := store.Parse(url)
	must(t, err)
	d := destination{t: t, opener: new(store.Opener)}
	t.Cleanup(d.opener.Close)
	d.Store, err = d.opener.Open(t.Context(), at)
	must(t, err)
	return d
}

func (d destination) write(key, content string) {
	must(d.t, store.WriteFile(d.t.Context(), d, key, store.Replace, []byte(content)))
}

func (d destination) read(key string) string {
	data, err := store.ReadFile(d.t.Context(), d, key)
	must(d.t, err)
	return string(data)
}

func (d destination) remove(key string) { must(d.t, d.Remove(d.t.Context(), key)) }

func (d destination) removeFolder(key string) {
	must(d.t, d.ReadDir(d.t.Context(), key, func(info store.Info) error {
		return d.Remove(d.t.Context(), path.Join(key, info.Name))
	}))
	if d.Location().IsLocal() {
		d.remove(key)
	}
}

// verify returns the problems below a folder of the destination, by the name of what has them.
func (d destination) verify(folder string) map[string]string {
	problems := map[string]string{}
	must(d.t, Verify(d.t.Context(), d.opener, d.Location().Join(folder), func(v Verdict) {
		problems[path.Base(v.At.Path)] = strings.Join(v.Problems, ";")
	}))
	return problems
}

func TestVerifyNamesEachFault(t *testing.T) {
	for kind, url := range map[string]string{
		"folder": t.TempDir(),
		"bucket": testbed.FakeS3(t, nil).URL("dest"),
	} {
		t.Run(kind, func(t *testing.T) {
			var keys []string
			for name := range strings.FieldsSeq("good gone rotten short torn bare orphan killed") {
				keys = append(keys, "run/"+name+".json")
			}
			d := newDestination(t, url, t.TempDir(), keys...)
			table := d.read("run/good.aftertrace/table.txt")
			d.remove("run/gone.json.gz")
			d.write("run/rotten.aftertrace/table.txt", strings.ToUpper(table))
			d.write("run/short.aftertrace/table.txt", "t")
			d.write("run/torn.aftertrace/manifest.json", "{")
			d.remove("run/bare.aftertrace/manifest.json")
			d.removeFolder("run/orphan.aftertrace")
			d.remove("run/killed.aftertrace/manifest.json")
			d.write("run/killed.aftertrace/pending.json", "{}")
			d.write("run/config.json", `{"layers": 2}`)
			d.write("run/elsewhere.aftertrace/seen-00.json", "{}")

			want := map[string]string{
				"good.aftertrace":   "",
				"gone.aftertrace":   "gone.json.gz is missing",
				"rotten.aftertrace": "rotten.aftertrace/table.txt has another SHA-256",
				"short.aftertrace":  fmt.Sprint("short.aftertrace/table.txt has 1 bytes, not ", len(table)),
				"torn.aftertrace":   "manifest.json is damaged",
				"bare.aftertrace":   "manifest.json is missing",
				"killed.aftertrace": "its job has not finished",
				"orphan.json.gz":    "its side folder orphan.aftertrace is missing",
			}
			for _, folder := range []string{"", "run"} {
				if got := d.verify(folder); !maps.Equal(got, want) {
					t.Errorf("below %q: got %q", folder, got)
				}
			}
			want = map[string]string{"gone.aftertrace": want["gone.aftertrace"]}
			if got := d.verify("run/gone.aftertrace"); !maps.Equal(got, want) {
				t.Errorf("of one side folder: got %q", got)
			}
		})
	}
}

func TestAStoredSourceInTheDestinationIsNoOrphan(t *testing.T) {
	dir := t.TempDir()
	d := newDestination(t, dir, dir+"/incoming", "a.pt.trace.json")
	want := map[string]string{"a.pt.trace.aftertrace": ""}
	if got := d.verify(""); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOwnerOfPrefersTheManifestToAPendingRecord(t *testing.T) {
	d := newDestination(t, t.TempDir(), t.TempDir(), "run/a.json")
	const manifest, pending = "run/a.aftertrace/manifest.json", "run/a.aftertrace/pending.json"
	copied, err := d.Stat(t.Context(), "run/a.json.gz")
	must(t, err)
	owner := func(info store.Info) *Record {
		record, err := OwnerOf(t.Context(), d.opener, d.Location().Join("run/a.json.gz"), info)
		must(t, err)
		return record
	}

	d.write(pending, d.read(manifest))
	if record := owner(copied); record == nil || record.Pending {
		t.Errorf("with both records: got %+v, want the manifest", record)
	}
	if record := owner(store.Info{Size: copied.Size + 1}); record != nil {
		t.Errorf("for a file of another size: got %+v, want no owner", record)
	}
	d.remove(manifest)
	if record := owner(copied); record == nil || !record.Pending {
		t.Errorf("without a manifest: got %+v, want the pending record", record)
	}
	_, err = Folder{Store: d, Key: "run/a.aftertrace"}.Read(t.Context())
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Read without a manifest: got the error %v", err)
	}
}

func TestFilesAreFoundAfterAMoveAndNeverOutside(t *testing.T) {
	record := &Record{Folder: Folder{Key: "moved/a.aftertrace"}, Manifest: &pipeline.Manifest{
		Key: "run/a.json",
		Stages: map[string]pipeline.StageResult{"gzip": {Outputs: []pipeline.Output{
			{Path: "run/a.json.gz", Trace: true},
			{Path: "run/../../other.json.gz", Trace: true},
			{Path: "run/a.aftertrace/table.txt"},
		}}},
	}}
	if copies := record.Copies(); len(copies) != 1 || copies[0].Key != "moved/a.json.gz" {
		t.Errorf("got the copies %+v", copies)
	}
	if file, _ := record.File("table.txt"); file.Key != "moved/a.aftertrace/table.txt" {
		t.Errorf("got the table %+v", file)
	}
}

func TestABucketIsListedByThePageAndNotByTheFolder(t *testing.T) {
	const folders = 600
	var requests atomic.Int32
	bucket := testbed.FakeS3(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			server.ServeHTTP(w, r)
		})
	})
	for i := range folders {
		for _, name := range []string{"a.json.gz", "a.aftertrace/manifest.json"} {
			key := fmt.Sprintf("runs/%d/%s", i, name)
			must(t, bucket.Put(testbed.Object{Name: key, Data: []byte("x")}))
		}
	}
	d := newDestination(t, bucket.URL(""), t.TempDir())

	requests.Store(0)
	found := 0
	listing, err := List(t.Context(), d.opener, d.Location(), func(Entry) { found++ })
	must(t, err)
	if orphans := listing.Orphans(t.Context()); found != folders || orphans != nil {
		t.Errorf("found %d side folders, and the orphans %q", found, orphans)
	}
	tree, err := d.opener.ListTree(t.Context(), d.Location())
	must(t, err)
	if got := len(tree.ReadDir(d.Location().Join("runs"))); got != folders {
		t.Errorf("the tree has %d run folders", got)
	}
	var names []string
	for _, info := range tree.ReadDir(d.Location().Join("runs/7")) {
		names = append(names, fmt.Sprint(info.Name, " ", info.Dir))
	}
	if !slices.Equal(names, []string{"a.aftertrace true", "a.json.gz false"}) {
		t.Errorf("a run folder has %q", names)
	}
	if got := requests.Load(); got != 4 {
		t.Errorf("two listings of 1,200 objects took %d requests, want 4", got)
	}
}

func TestOnlyALargeDestinationIsListedInSections(t *testing.T) {
	for folders, want := range map[int][]string{
		0: nil, 1999: nil, 3000: {"1000", "2000"},
		80_000: {"10000", "20000", "30000", "40000", "50000", "60000", "70000"},
	} {
		sides := make([]string, folders)
		for i := range sides {
			sides[i] = fmt.Sprint(i)
		}
		if got := sectionStarts(sides); !slices.Equal(got, want) {
			t.Errorf("%d folders are divided at %q", folders, got)
		}
	}
}
