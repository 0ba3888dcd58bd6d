package formats_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/formats/summary"
	"github.com/aftertrace/aftertrace/internal/setting"
	"github.com/aftertrace/aftertrace/internal/testkit/realtraces"
	"github.com/aftertrace/aftertrace/internal/testkit/sim"
	"github.com/aftertrace/aftertrace/internal/testkit/synth"
	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

// outputsOf returns a hash of each thing that can be made from a profile.
func outputsOf(t *testing.T, p *formats.Profile) map[string][sha256.Size]byte {
	t.Helper()
	byShape, err := p.TableByShape()
	testbed.Must(t, err)
	hashes := map[string][sha256.Size]byte{}
	for name, value := range map[string]any{
		"table": p.Table, "table by shape": byShape, "summary": p.Summary("a.json", summary.Rules{}),
	} {
		encoded, err := json.Marshal(value)
		testbed.Must(t, err)
		hashes[name] = sha256.Sum256(encoded)
	}
	rows := sha256.New()
	for row := range p.EventRows("a.json", summary.Rules{}) {
		fmt.Fprintln(rows, row.ID, row.ParentID, row.Name, row.Start, row.Duration, row.Step, row.Layer,
			row.Operator, row.Module, row.InputShapes, row.Bytes, row.GraphSlot)
	}
	hashes["event rows"] = [sha256.Size]byte(rows.Sum(nil))
	return hashes
}

func wantSameOutputs(t *testing.T, got, want *formats.Profile) {
	t.Helper()
	wanted := outputsOf(t, want)
	for name, hash := range outputsOf(t, got) {
		if hash != wanted[name] {
			t.Errorf("the %s differs", name)
		}
	}
}

func checkSpillingChangesNothing(t *testing.T, name, text string) {
	t.Helper()
	spilled, err := formats.ReadSpilled(t.Context(), name, section(text), formats.Options{Scratch: t.TempDir()})
	testbed.Must(t, err)
	wantSameOutputs(t, spilled, readNamed(t, name, text, formats.Options{}))
}

func TestSpillingChangesNothingInSimulatedTraces(t *testing.T) {
	for seed := range uint64(12) {
		rank := sim.Play(sim.Random(seed)).Ranks[0]
		t.Run(fmt.Sprint(seed), func(t *testing.T) { checkSpillingChangesNothing(t, rank.File, string(rank.JSON)) })
	}
}

func TestSpillingChangesNothingInRealTraces(t *testing.T) {
	if testing.Short() {
		t.Skip("the simulated traces take the same paths")
	}
	for _, folder := range []string{"traces", "accelerators"} {
		paths, err := filepath.Glob(filepath.Join(realtraces.Path(t, folder), "*"))
		testbed.Must(t, err)
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) {
				data, err := os.ReadFile(path)
				testbed.Must(t, err)
				checkSpillingChangesNothing(t, filepath.Base(path), string(data))
			})
		}
	}
}

// tooLarge returns a trace whose events need about twice smallLimit. It has several segments.
func tooLarge() string {
	data, _ := synth.Bytes(synth.Options{Steps: 400, Layers: 32, NoFrames: true, WorldSize: 2})
	return string(data)
}

const smallLimit = 5 << 20

func withLimit(scratch string) formats.Options {
	return formats.Options{Cores: 3, Scratch: scratch, Limits: formats.Limits{Memory: smallLimit}}
}

func TestATraceBeyondTheMemoryLimitSpills(t *testing.T) {
	plain := tooLarge()
	for name, text := range map[string]string{
		"plain": plain, "gzipped": gzipped(plain), "cut": plain[:len(plain)/10*9],
		"a database":    database(t, nsysExport, manyKernels("120000")),
		"sparse ids":    repeated(120_000, func(i int) string { return op("a", 2*i, 1, 1+i*70) }),
		"scattered ids": repeated(120_000, func(i int) string { return op("a", 2*i, 1, 1+i*100_003) }),
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name != "plain" {
				t.Skip("only the plain trace is read by several goroutines")
			}
			scratch := t.TempDir()
			p := readNamed(t, "a.json", text, withLimit(scratch))
			if !p.HasSpilled() {
				t.Fatalf("it did not spill, and has the findings %v", p.Table.Findings)
			}
			wantSameOutputs(t, p, readNamed(t, "a.json", text, formats.Options{}))
			if files := testbed.ReadTree(t, scratch); len(files) > 0 {
				t.Errorf("the scratch folder shows %d files, which a kill would leave behind", len(files))
			}
		})
	}
}

// A pool is a share that can grow by so many bytes.
type pool struct{ free, progress atomic.Int64 }

func (p *pool) Progress() { p.progress.Add(1) }

func (p *pool) GrowMemory(bytes int64) bool { return p.free.Add(-bytes) >= 0 }

func TestATraceSpillsOnlyWhenItsShareCannotGrow(t *testing.T) {
	text := tooLarge()
	for free, wantSpilled := range map[int64]bool{0: true, 1 << 30: false} {
		opts, share := withLimit(t.TempDir()), &pool{}
		share.free.Store(free)
		opts.Share = share
		p := readNamed(t, "a.json", text, opts)
		if p.NeedsMemory() || p.HasSpilled() != wantSpilled {
			t.Errorf(
				"with %d bytes free, spilled is %v, and the findings are %v",
				free,
				p.HasSpilled(),
				p.Table.Findings,
			)
		}
		if wantSpilled && share.progress.Load() == 0 {
			t.Error("the analysis of the spilled events reported no progress")
		}
	}
}

func TestAnUnusableScratchFolderIsAnErrorAndNoFinding(t *testing.T) {
	text := tooLarge()
	wantError := func(t *testing.T, scratch, words string) {
		_, err := formats.Read(t.Context(), "a.json", section(text), withLimit(scratch))
		marked, isMarked := errors.AsType[*setting.Error](err)
		if !isMarked || marked.Name != setting.Scratch || !strings.Contains(err.Error(), scratch+words) {
			t.Errorf("got %v, want an error that says the scratch folder%s", err, words)
		}
	}
	t.Run("missing", func(t *testing.T) {
		wantError(t, filepath.Join(t.TempDir(), "missing"), " cannot be written to")
	})
	t.Run("full", func(t *testing.T) {
		disk, err := testbed.MountSmallDisk(t)
		if err != nil {
			t.Skip(err)
		}
		wantError(t, disk.Dir, " is full")
		if err := os.WriteFile(filepath.Join(disk.Dir, "next"), make([]byte, 3<<20), 0o600); err != nil {
			t.Errorf("the failed read still holds its scratch space: %v", err)
		}
	})
}

func TestATemporaryFolderInMemoryIsNotSpilledTo(t *testing.T) {
	disk, err := testbed.MountSmallDisk(t)
	if err != nil {
		t.Skip(err)
	}
	text := tooLarge()
	t.Setenv("TMPDIR", disk.Dir)
	p := readNamed(t, "a.json", text, withLimit(""))
	wantFinding(t, p.Table, "limit_exceeded", "scratch folder on a disk")
}

func TestTheStepsOfASpilledTraceCountAgainstTheLimit(t *testing.T) {
	text := repeated(
		120_000,
		func(i int) string { return event("user_annotation", "ProfilerStep#1", 1, 1, 2*i, 1, "") },
	)
	p := readNamed(t, "a.json", text, withLimit(t.TempDir()))
	_, need := p.Exceeded()
	if !p.NeedsMemory() {
		t.Fatalf("the findings are %v", p.Table.Findings)
	}
	opts := withLimit(t.TempDir())
	opts.Limits.Memory = need
	wantCodes(t, readNamed(t, "a.json", text, opts).Table)
}
