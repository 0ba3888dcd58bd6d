package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aftertrace/aftertrace/internal/compress/codec"
	"github.com/aftertrace/aftertrace/internal/storage/layout"
	"github.com/aftertrace/aftertrace/internal/storage/store"
	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

func writing(stage, file string) Stage {
	return Stage{Name: stage, Run: func(_ context.Context, job *Job) error {
		return job.Write(file, func(w io.Writer) error {
			_, err := io.WriteString(w, stage)
			return err
		})
	}}
}

func adding(stages ...Stage) func(*Config) {
	return func(c *Config) { c.Stages = append(c.Stages, stages...) }
}

func TestATakenKeyEndsManyStagesSafely(t *testing.T) {
	b := newBed(t)
	testbed.WriteFile(t, b.out, name+".gz", testbed.Gzip(t, []byte("another")))
	want := []string{"gzip", "table"}
	r := b.runner(func(c *Config) {
		for i := range 16 {
			want = append(want, fmt.Sprint("waits", i))
			c.Stages = append(
				c.Stages,
				Stage{Name: fmt.Sprint("waits", i), Run: func(ctx context.Context, job *Job) error {
					if job.Key() == name {
						<-ctx.Done()
					}
					return ctx.Err()
				}},
			)
		}
	})
	if m := b.run(r, b.source(name, "trace"), want...).Manifest; m.Key == name {
		t.Errorf("the trace took the key %s", m.Key)
	}
}

func TestTwoStagesCannotHaveOneName(t *testing.T) {
	upload := copyStage("upload", codec.None)
	for _, stages := range [][]Stage{{sideStage("a"), sideStage("a")}, {sideStage("upload")}} {
		_, err := NewRunner(t.Context(), Config{Dest: t.TempDir(), Upload: upload, Stages: stages})
		wantError(t, err, "two stages are named")
	}
	r, err := NewRunner(t.Context(), Config{Dest: t.TempDir(), Upload: upload, Stages: []Stage{upload}})
	must(t, err)
	r.Close()
}

func TestTwoStagesCannotWriteOneFile(t *testing.T) {
	for how, earlierJob := range map[string]bool{"in one job": false, "in two jobs": true} {
		t.Run(how, func(t *testing.T) {
			b := newBed(t)
			e := b.source(name, "trace")
			if earlierJob {
				b.run(b.runner(adding(writing("first", "out.txt"))), e, "gzip", "table", "first")
			}
			result, err := b.runner(
				adding(writing("first", "out.txt"), writing("second", "out.txt")),
			).Run(t.Context(), e)
			wantError(t, err, "an output of the first stage")
			if got := b.stored()["run1/rank0.pt.trace.aftertrace/out.txt"]; got != "first" ||
				!errors.Is(err, ErrPermanent) {
				t.Errorf("the file holds %q, and the error is %v", got, err)
			}
			for _, o := range result.Manifest.Outputs() {
				if problem, err := store.Mismatch(
					t.Context(),
					b.runner().dest,
					o.Path,
					o.Size,
					o.SHA256,
				); problem != "" ||
					err != nil {
					t.Errorf("%s %s %v", o.Path, problem, err)
				}
			}
		})
	}
}

func TestAStageCannotWriteARecordOrOneFileTwice(t *testing.T) {
	for _, file := range []string{"manifest.json", "seen-00.json", "../out.txt", ".", "first.txt"} {
		b := newBed(t)
		_, err := b.runner(
			adding(before(writing("mine", file), writing("mine", "first.txt").Run)),
		).Run(t.Context(), b.source(name, "trace"))
		if !errors.Is(err, ErrPermanent) {
			t.Errorf("%s gives %v", file, err)
		}
	}
}

func TestAFolderInThePlaceOfASideFileIsNamed(t *testing.T) {
	b := newBed(t)
	testbed.WriteFile(b, b.out, layout.Side(name)+"/table.txt/mine", nil)
	result, err := b.runner().Run(t.Context(), b.source(name, "trace"))
	wantError(t, err, "table.txt")
	if result.Manifest == nil || len(result.Manifest.copies()) != 1 {
		t.Errorf("the trace is not stored: %+v", result)
	}
}

func TestOnlyARefreshRedoesAnOutdatedStage(t *testing.T) {
	b := newBed(t)
	e := b.source(name, "trace")
	atVersion := func(version int) *Runner {
		return b.runner(func(c *Config) { c.Stages[0].Version, c.Stages[1].Version = version, version })
	}
	m := b.run(atVersion(0), e, "gzip", "table").Manifest
	b.run(atVersion(2), e)
	if atVersion(2).Lacks(m, e) {
		t.Error("a new version alone is a reason to run")
	}
	e.Refresh = true
	b.run(atVersion(1), e)
	if done, _ := atVersion(2).Done(t.Context(), e); done || !atVersion(2).Lacks(m, e) {
		t.Error("the outdated stage passes for done")
	}
	m = b.run(atVersion(2), e, "table").Manifest
	if m.Stages["gzip"].Version != 1 || m.Stages["table"].Version != 2 {
		t.Errorf("the stages are %+v", m.Stages)
	}
	b.run(atVersion(2), e)
	b.run(atVersion(1), e) // an older worker does not undo it
}

func TestARefreshThatFailsOrPassesALimitKeepsTheEarlierResult(t *testing.T) {
	for cause, run := range map[string]func(context.Context, *Job) error{
		"out of order": func(context.Context, *Job) error { return errors.New("out of order") },
		"too large": func(_ context.Context, job *Job) error {
			job.Report(Finding{Code: "limit_exceeded", Message: "It is too large."}, true)
			return job.Write("table.json", func(io.Writer) error { return nil })
		},
	} {
		t.Run(cause, func(t *testing.T) {
			b := newBed(t)
			e := b.source(name, "trace")
			b.run(b.runner(), e, "gzip", "table")
			earlier := b.stored()
			e.Refresh = true
			_, err := b.runner(func(c *Config) { c.Stages[1].Version, c.Stages[1].Run = 2, run }).Run(t.Context(), e)
			wantError(t, err, cause)
			if !maps.Equal(b.stored(), earlier) {
				t.Errorf("there is %q, want %q", b.stored(), earlier)
			}
			b.run(b.runner(func(c *Config) { c.Stages[1].Version = 2 }), e, "table")
		})
	}
}

func TestAStageThatRunsAgainLeavesNoOutputThatItNoLongerWrites(t *testing.T) {
	b := newBed(t)
	e := b.source(name, "trace")
	b.run(b.runner(adding(writing("notes", "old.txt"))), e, "gzip", "table", "notes")
	earlier := b.names()
	e.Force = true

	failing := Stage{Name: "notes", Run: func(context.Context, *Job) error { return errors.New("out of order") }}
	_, err := b.runner(adding(failing)).Run(t.Context(), e)
	wantError(t, err, "out of order")
	if !slices.Equal(b.names(), earlier) {
		t.Errorf("after a failure there is %q, want %q", b.names(), earlier)
	}

	b.run(b.runner(adding(writing("notes", "old.txt"))), e, "gzip", "table", "notes")
	b.run(b.runner(adding(writing("notes", "new.txt"))), e, "gzip", "table", "notes")
	want := slices.Clone(earlier)
	for i := range want {
		want[i] = strings.Replace(want[i], "old.txt", "new.txt", 1)
	}
	if !slices.Equal(b.names(), want) {
		t.Errorf("there is %q, want %q", b.names(), want)
	}
}

func TestARefreshCoversAStageThatIsOffIfItLeftATracePartial(t *testing.T) {
	b := newBed(t)
	with, whole, without := b.source(
		"with.json",
		"cut",
	), b.source(
		"whole.json",
		"trace",
	), b.source("without.json", "cut too")
	b.run(b.runner(adding(sideStage("slim"))), with, "gzip", "table", "slim")
	b.run(b.runner(adding(sideStage("slim"))), whole, "gzip", "table", "slim")
	b.run(b.runner(), without, "gzip", "table")
	slim := sideStage("slim")
	slim.Off, slim.Version = true, 2
	r := b.runner(adding(slim))
	b.run(r, with)
	b.run(r, Event{Source: whole.Source, Refresh: true})
	b.run(r, Event{Source: without.Source, Refresh: true})
	b.run(r, Event{Source: with.Source, Refresh: true, Stages: []string{"table"}})
	b.run(r, Event{Source: with.Source, Refresh: true}, "slim")
}

func TestStagesShareOneValueAndOneShareOfMemory(t *testing.T) {
	var builds atomic.Int32
	sharing := func(stage string, memory int64) Stage {
		return Stage{
			Name:   stage,
			Shares: "parse",
			Memory: func([]File) int64 { return memory },
			Run: func(_ context.Context, job *Job) error {
				value, err := job.Shared(func() (any, error) {
					share, all := job.Memory()
					if builds.Add(1) == 1 && share != 60 {
						t.Errorf("the share is %d bytes, want the larger wish", share)
					}
					if !all {
						return nil, ErrNeedsMemory
					}
					return "parsed", nil
				})
				if err == nil && value != "parsed" {
					t.Errorf("%s got %v", stage, value)
				}
				return err
			},
		}
	}
	b := newBed(t)
	r := b.runner(adding(sharing("a", 50), sharing("b", 60)), func(c *Config) { c.Memory = 100 })
	b.run(r, b.source(name, "trace"), "gzip", "table", "a", "b")
	if builds.Load() != 2 {
		t.Errorf("the value was built %d times, want once with a share and once with all the memory", builds.Load())
	}
}

func TestProgressKeepsAStageAndThoseThatWaitForItAlive(t *testing.T) {
	t.Parallel()
	const limit = 500 * time.Millisecond
	think := func(ctx context.Context, job *Job) error {
		_, err := job.Shared(func() (any, error) {
			beat := time.NewTicker(limit / 50)
			defer beat.Stop()
			for range 120 {
				<-beat.C
				job.Progress()
			}
			return nil, nil
		})
		return errors.Join(err, context.Cause(ctx))
	}
	b := newBed(t)
	r := b.runner(
		adding(Stage{Name: "a", Shares: 1, Run: think}, Stage{Name: "b", Shares: 1, Run: think}),
		func(c *Config) { c.StallTimeout = limit },
	)
	b.run(r, b.source(name, "trace"), "gzip", "table", "a", "b")
}

func TestAStageThatHangsOverASharedValueDoesNotHoldThoseThatWaitForIt(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	defer close(release)
	hang := func(_ context.Context, job *Job) error {
		_, err := job.Shared(func() (any, error) {
			<-release
			return nil, nil
		})
		return err
	}
	b := newBed(t)
	r := b.runner(
		adding(Stage{Name: "a", Shares: 1, Run: hang}, Stage{Name: "b", Shares: 1, Run: hang}),
		func(c *Config) { c.StallTimeout = 300 * time.Millisecond },
	)
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	_, err := r.Run(ctx, b.source(name, "trace"))
	wantError(t, err, "stalled")
}

func TestInspectionIsLeftToAStageOnlyIfNoneInspects(t *testing.T) {
	b := newBed(t)
	var mu sync.Mutex
	asked := map[string]bool{}
	ask := func(_ context.Context, job *Job) error {
		mu.Lock()
		defer mu.Unlock()
		asked[job.Key()] = job.NeedsInspection()
		return nil
	}
	r := b.runner(func(c *Config) {
		c.Stages[0], c.Upload = before(c.Stages[0], ask), before(c.Upload, ask)
		c.Stages[1].Inspects, c.DeleteSource = true, true
	})
	b.run(r, b.source("with.json", "trace"), "gzip", "table")
	e := b.source("without.json", "trace")
	e.Stages = []string{"gzip"}
	b.run(r, e, "gzip")
	result, err := r.Rescue(t.Context(), b.source("rescued.json", "trace"))
	must(t, err)
	if want := map[string]bool{
		"with.json":    false,
		"without.json": true,
		"rescued.json": false,
	}; !maps.Equal(asked, want) ||
		result.Deleted {
		t.Errorf("got %v, and the rescue %+v", asked, result)
	}
}

func TestOnlyTheFilesOfAFolderTraceAreStoredAndRemoved(t *testing.T) {
	b := newBed(t)
	for _, file := range []string{"sysinfo.csv", "perfmon/pass.txt", "perfmon/notes.md", ".env"} {
		must(t, os.Chtimes(b.source("w/"+file, file).Source, time.Time{}, time.Now().Add(-2*quietPeriod)))
	}
	e := Event{Source: filepath.Join(b.in, "w")}
	picking := func(c *Config) {
		c.DeleteSource = true
		c.FolderFiles = func(fs.FS, []string) ([]string, error) { return []string{"sysinfo.csv", "perfmon/pass.txt"}, nil }
	}
	b.run(b.runner(picking), e, "gzip", "table")
	left := slices.Sorted(maps.Keys(testbed.ReadTree(t, e.Source)))
	if _, uploaded := b.stored()["w/.env"]; uploaded || !slices.Equal(left, []string{".env", "perfmon/notes.md"}) {
		t.Errorf("stored %q, and left %q", b.names(), left)
	}
}

func TestAFolderThatWasStoredWithMoreFilesIsNotStoredAgain(t *testing.T) {
	b := newBed(t)
	b.source("w/sysinfo.csv", "system")
	b.source("w/notes.txt", "notes")
	e := Event{Source: filepath.Join(b.in, "w")}
	b.run(b.runner(), e, "gzip", "table")
	b.run(b.runner(func(c *Config) {
		c.FolderFiles = func(fs.FS, []string) ([]string, error) { return []string{"sysinfo.csv"}, nil }
	}), e)
}

func TestTheDestinationMayLieAmongTheFilesOfAFolderTrace(t *testing.T) {
	b := newBed(t)
	b.source("w/sysinfo.csv", "system")
	b.out = filepath.Join(b.in, "w", "out")
	r := b.runner(func(c *Config) {
		c.FolderFiles = func(fs.FS, []string) ([]string, error) { return []string{"sysinfo.csv"}, nil }
	})
	e := Event{Source: filepath.Join(b.in, "w")}
	b.run(r, e, "gzip", "table")
	b.run(r, e)
}

func TestAFileOfAStoredFolderIsNotRemovedAsASource(t *testing.T) {
	b := newBed(t)
	b.source("w/sysinfo.csv", "system")
	b.source("w/deep/"+name, "trace")
	b.run(b.runner(), Event{Source: filepath.Join(b.in, "w")}, "gzip", "table")
	r := b.runner(func(c *Config) { c.Roots, c.Dest, c.DeleteSource = []string{b.out}, t.TempDir(), true })
	if result := b.run(r, Event{Source: filepath.Join(b.out, "w/deep", name)}, "gzip", "table"); result.Deleted {
		t.Error("a file that a manifest lists was removed")
	}
}

func TestAShareGrowsOnlyIntoFreeMemory(t *testing.T) {
	var abandoned *Job
	growing := Stage{
		Name:   "growing",
		Memory: func([]File) int64 { return 10 },
		Run: func(_ context.Context, job *Job) error {
			if !job.GrowMemory(50) {
				t.Error("free memory was refused")
			}
			if job.GrowMemory(50) {
				t.Error("the share grew beyond the runner's memory")
			}
			if share, _ := job.Memory(); share != 60 {
				t.Errorf("the share is %d bytes, want 60", share)
			}
			abandoned = job
			return nil
		},
	}
	b := newBed(t)
	r := b.runner(adding(growing), func(c *Config) { c.Memory = 100 })
	b.run(r, b.source(name, "trace"), "gzip", "table", "growing")
	if abandoned.GrowMemory(1) {
		t.Error("the share grew after its job had ended")
	}
	if !r.budget.TryAcquire(100) {
		t.Error("the job did not return all of its memory")
	}
}
