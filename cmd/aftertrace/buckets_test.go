package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

// realServers are one server for each service.
var realServers = []string{"fake-gcs-server", "minio", "azurite"}

func TestTheHabitsOfBuckets(t *testing.T) {
	data, lastLine := mainTrace(t)
	source := testbed.WriteFile(t, t.TempDir(), "rank0.17.pt.trace.json", data)
	// wantStored checks the main job's outputs, and that a second run has nothing to do.
	wantStored := func(t *testing.T, source, dest string) {
		t.Helper()
		wantText(t, finish(t, 0, "backfill", source, "--to", dest), "1 done")
		wantText(t, finish(t, 0, "backfill", source, "--to", dest), "0 done")
		wantText(t, finish(t, 0, "verify", dest), "1 verified")
		wantText(t, readStore(t, dest)["rank0.17.pt.trace.aftertrace/table.txt"], lastLine)
	}
	habits := map[string]func(*testing.T, testbed.Bucket){
		"a source with Content-Encoding is processed in place": func(t *testing.T, b testbed.Bucket) {
			for folder, name := range map[string]string{"zipped": "rank0.17.pt.trace.json.gz", "plain": "rank0.17.pt.trace.json"} {
				must(
					t,
					b.Put(
						testbed.Object{Name: folder + "/" + name, Data: testbed.Gzip(t, data), ContentEncoding: "gzip"},
					),
				)
				wantStored(t, b.URL(folder), b.URL(folder))
			}
		},
		"deleting is denied": func(t *testing.T, b testbed.Bucket) {
			wantStored(
				t,
				source,
				b.Behind(t, b.RefuseWhen(testbed.IsDelete, http.StatusForbidden, "AccessDenied")).URL("no delete"),
			)
		},
		"conditional writes are not implemented": func(t *testing.T, b testbed.Bucket) {
			if b.Scheme != "s3" {
				t.Skip("only S3's look-alikes lack them")
			}
			wantStored(
				t,
				source,
				b.Behind(
					t,
					b.RefuseWhen(testbed.IsConditional, http.StatusNotImplemented, "NotImplemented"),
				).URL("no condition"),
			)
		},
		"folders are empty objects": func(t *testing.T, b testbed.Bucket) {
			if b.Scheme == "s3" {
				t.Skip("MinIO lists nothing below an object")
			}
			must(t, b.Put(testbed.Object{Name: "profiles", Metadata: map[string]string{"hdi_isfolder": "true"}}))
			must(t, b.Put(testbed.Object{Name: "profiles/rank0.17.pt.trace.json", Data: data}))
			wantStored(t, b.URL("profiles"), t.TempDir())
		},
		"names are odd": func(t *testing.T, b testbed.Bucket) {
			names := []string{"run#1/a.pt.trace.json", "100%.pt.trace.json", `"why?".pt.trace.json`}
			if b.Scheme != "s3" { // MinIO takes no such names
				names = append(names, "/b.pt.trace.json", "../c.pt.trace.json")
			}
			for i, name := range names {
				must(t, b.Put(testbed.Object{Name: "odd/" + name, Data: synthetic(i)}))
			}
			wantText(t, finish(t, 0, "backfill", b.URL("odd"), "--to", b.URL("odd")), fmt.Sprint(len(names), " done"))
			wantText(t, finish(t, 0, "backfill", b.URL("odd"), "--to", b.URL("odd")), "0 done")
			wantText(t, finish(t, 0, "verify", b.URL("odd")), fmt.Sprint(len(names), " verified"))
		},
		"a name is no path": func(t *testing.T, b testbed.Bucket) {
			if b.Scheme == "s3" {
				t.Skip("MinIO takes no such name")
			}
			must(t, b.Put(testbed.Object{Name: "slash/a.pt.trace.json", Data: synthetic(1)}))
			must(t, b.Put(testbed.Object{Name: "slash/b.pt.trace.json/", Data: synthetic(2)}))
			wantText(
				t,
				finish(t, 3, "backfill", b.URL("slash"), "--to", t.TempDir()),
				"1 done",
				"cannot be written as a path",
			)
		},
		"the credentials are wrong": func(t *testing.T, b testbed.Bucket) {
			t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
			t.Setenv("AZURE_STORAGE_KEY", "d3Jvbmc=")
			if b.Scheme == "gs" { // its emulator takes anyone
				b = b.Behind(t, b.RefuseWhen(testbed.Always, http.StatusUnauthorized, "authError"))
			}
			for _, places := range [][]string{
				{"--watch", t.TempDir(), "--to", b.URL("refused")},
				{"--watch", b.URL("refused"), "--to", t.TempDir()},
				{"--root", b.URL("refused"), "--to", t.TempDir()},
			} {
				if output := finish(
					t,
					1,
					append([]string{"worker"}, places...)...); strings.Contains(
					output,
					"worker ready",
				) {
					t.Errorf("the worker started:\n%s", output)
				}
			}
		},
	}
	for _, server := range realServers {
		t.Run(server, func(t *testing.T) {
			b := testbed.Buckets[server](t)
			for name, test := range habits {
				t.Run(name, func(t *testing.T) { test(t, b) })
			}
		})
	}
}

func TestAnUploadOnASlowLinkIsNoStall(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes six seconds")
	}
	// One request carries all of it, and takes twice the time allowed for a stall.
	noise := make([]byte, 6<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	source := testbed.WriteFile(t, t.TempDir(), "a.pt.trace.json.gz", testbed.Gzip(t, noise))
	link := &testbed.SlowLink{BytesPerSecond: 1 << 20}
	dest := testbed.MinIO(t).Behind(t, link.Carry).URL("slow")
	wantText(t, finish(t, 0, "process", source, "--to", dest, "--stall-timeout", "3s", "--no-table"), "1 done")
}

func TestABucketIsCopiedToItsNamesakeOnAnotherServer(t *testing.T) {
	t.Parallel()
	from, to := testbed.FakeS3(t, nil), testbed.FakeS3(t, nil)
	must(t, from.Put(testbed.Object{Name: "a.trace.json", Data: synthetic(0)}))
	wantText(t, finish(t, 0, "backfill", from.URL(""), "--to", to.URL("")), "1 done")
	wantText(t, finish(t, 0, "verify", to.URL("")), "1 verified")
}

func TestAFetchThatFailsIsNeverShownAsADamagedTrace(t *testing.T) {
	t.Parallel()
	b := testbed.FakeS3(t, nil)
	padded := bytes.Replace(synthetic(0), []byte("},"), []byte("},"+strings.Repeat(" ", 9<<20)), 1)
	must(t, b.Put(testbed.Object{Name: "a.trace.json", Data: padded}))
	for _, failingStart := range []int64{0, 8 << 20} {
		fails := func(r *http.Request) bool {
			start, isRange := testbed.RangeStart(r)
			return isRange && start == failingStart
		}
		source := b.Behind(t, b.RefuseWhen(fails, http.StatusForbidden, "AccessDenied")).URL("a.trace.json")
		out := t.TempDir()
		for _, args := range [][]string{
			{"table", source},
			{"slim", source, "-o", out + "/slim.json.gz"},
			{"export", source, "-o", out + "/events.csv"},
		} {
			wantText(t, finish(t, 1, args...), "permission is denied")
		}
		if left := testbed.ReadTree(t, out); len(left) > 0 {
			t.Errorf("%d files were written", len(left))
		}
	}
}
