package formats_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aftertrace/aftertrace/formats"
)

// corpus returns a folder of real traces with their answers. They belong to their publishers, so a checkout may lack them.
func corpus(t *testing.T, name string) string {
	t.Helper()
	dir := filepath.Join("..", "..", "shared", name)
	if _, err := os.Stat(dir); err != nil {
		t.Skip("no real traces here")
	}
	return dir
}

func contentOf(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// readAndSlim reads a file or a workload folder, and checks its slim copy on the way.
func readAndSlim(t *testing.T, path string) *formats.Table {
	t.Helper()
	entries, err := os.ReadDir(path)
	if err != nil {
		text := contentOf(t, path)
		table := readNamed(t, filepath.Base(path), text, formats.Options{}).Table
		checkSlim(t, table, func(w io.Writer) error { return formats.Slim(t.Context(), w, section(text), formats.SlimOptions{}) })
		return table
	}
	files := map[string]string{}
	for _, entry := range entries {
		files[entry.Name()] = contentOf(t, filepath.Join(path, entry.Name()))
	}
	return readWorkload(t, files)
}

func TestRealTraces(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(corpus(t, "traces"), "*.json.gz"))
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			if info, err := os.Stat(path); err == nil && raceDetector && info.Size() > 150<<10 {
				t.Skip("too slow under the race detector, which the smaller traces serve as well")
			}
			t.Parallel()
			table := readAndSlim(t, path)
			wantCodes(t, table)
			answers := json.NewDecoder(strings.NewReader(contentOf(t, strings.TrimSuffix(path, ".json.gz")+".rows.jsonl")))
			for rows := 0; ; rows++ {
				var want formats.Row
				if err := answers.Decode(&want); errors.Is(err, io.EOF) && rows == len(table.Rows) {
					return
				} else if err != nil {
					t.Fatalf("got %d rows; after %d answers: %v", len(table.Rows), rows, err)
				}
				if !slices.ContainsFunc(table.Rows, func(got formats.Row) bool { return sameRow(got, want) }) {
					t.Errorf("no row like %+v", want)
				}
			}
		})
	}
}

// sameRow allows for PyTorch's float sums, and for names that it leaves mangled.
func sameRow(got, want formats.Row) bool {
	near := func(a, b int64) bool { return a-b <= 2 && b-a <= 2 }
	return (got.Name == want.Name || strings.HasPrefix(want.Name, "_Z")) && got.OnDevice == want.OnDevice &&
		got.Annotation == want.Annotation && got.Calls == want.Calls && near(got.SelfCPU, want.SelfCPU) &&
		near(got.CPU, want.CPU) && near(got.SelfDevice, want.SelfDevice) && near(got.Device, want.Device)
}

func TestOddAndForeignTraces(t *testing.T) {
	for _, folder := range []string{"cases", "other"} {
		dir := corpus(t, folder)
		listing := csv.NewReader(bytes.NewBufferString(contentOf(t, filepath.Join(dir, "expected.tsv"))))
		listing.Comma, listing.LazyQuotes = '\t', true
		cases, err := listing.ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range cases[1:] {
			file, exit, device, cpu, findings := c[0], c[1], c[2], c[3], c[4]
			t.Run(file, func(t *testing.T) {
				if info, err := os.Stat(filepath.Join(dir, file)); err == nil && raceDetector && info.Size() > 150<<10 {
					t.Skip("too slow under the race detector")
				}
				t.Parallel()
				table := readAndSlim(t, filepath.Join(dir, file))
				if (table.SelfCPU == nil) != (exit == "1") {
					t.Fatalf("want exit %s, got findings %v", exit, table.Findings)
				}
				if findings != "*" {
					wantCodes(t, table, strings.FieldsFunc(findings, func(r rune) bool { return r == ',' || r == '-' })...)
				}
				if device != "*" && device != strconv.FormatInt(*table.SelfDevice, 10) {
					t.Errorf("device total: got %d, want %s", *table.SelfDevice, device)
				}
				if cpu != "*" && cpu != strconv.FormatInt(*table.SelfCPU, 10) {
					t.Errorf("CPU total: got %d, want %s", *table.SelfCPU, cpu)
				}
			})
		}
	}
}
