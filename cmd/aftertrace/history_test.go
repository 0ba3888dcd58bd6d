package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/aftertrace/aftertrace/internal/testkit/sim"
	"github.com/aftertrace/aftertrace/internal/testkit/testbed"
)

// writeNight writes the trace of a simulated nightly run into a folder, and returns its path.
func writeNight(t *testing.T, dir string, night int, kernelTime time.Duration) string {
	scenario := sim.Scenario{Seed: uint64(night), Jitter: 0.02}
	scenario.Model.KernelTime = kernelTime
	scenario.Device.Graphs = true
	scenario.Profile.Later = time.Duration(night) * 24 * time.Hour
	return testbed.WriteFile(t, dir, "rank0.pt.trace.json", sim.Play(scenario).Ranks[0].JSON)
}

func exitCodeOf(t *testing.T, cmd *exec.Cmd) int {
	t.Helper()
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(t, err)
	}
	return cmd.ProcessState.ExitCode()
}

func TestTheRecipeForCI(t *testing.T) {
	if testing.Short() {
		t.Skip("this stores a whole history of runs")
	}
	t.Parallel()
	const usual = 100 * time.Microsecond
	recipe, err := filepath.Abs("../../examples/gate.sh")
	must(t, err)
	work := t.TempDir()
	dest := filepath.Join(work, "dest")
	gate := func(night int, branch string, kernelTime time.Duration) int {
		trace := writeNight(t, t.TempDir(), night, kernelTime)
		script := fmt.Sprintf("DEST=%q BRANCH=%s COMMIT=c%d %q cp %q {dir}", dest, branch, night, recipe, trace)
		return exitCodeOf(t, shell(t, work, script))
	}
	report := func() string {
		text, err := os.ReadFile(filepath.Join(work, "report.md"))
		must(t, err)
		return string(text)
	}

	for night := range 5 {
		if code := gate(night, "main", usual); code != exitPartial {
			t.Fatalf("with %d earlier runs the exit code is %d, want %d", night, code, exitPartial)
		}
	}
	wantText(t, report(), "Inconclusive", "4 earlier runs", "it takes 5")
	if code := gate(5, "slow", 2*usual); code != exitRegression {
		t.Errorf("a slower branch has the exit code %d", code)
	}
	wantText(t, report(), "Regression", "Compared with 5 earlier runs")
	if code := gate(6, "main", usual); code != 0 {
		t.Errorf("an unchanged run has the exit code %d", code)
	}

	t.Run("a run is never in its own history, nor is a later one", func(t *testing.T) {
		var listed struct{ Runs []struct{ ID string } }
		must(t, json.Unmarshal(output(t, "ls", dest, "--label=branch=main", "--format=json"), &listed))
		var earlier []string
		for _, r := range slices.Backward(listed.Runs[1:]) {
			earlier = append(earlier, r.ID)
		}
		for name, c := range map[string]struct {
			after []string
			want  []string
		}{
			"stored":           {[]string{dest, "--after-run", listed.Runs[0].ID}, earlier},
			"as its own trace": {[]string{writeNight(t, t.TempDir(), 6, usual)}, earlier},
			"the last two":     {[]string{dest, "--after-run", earlier[4], "--last=2"}, earlier[2:4]},
		} {
			var got struct{ Baseline struct{ Runs []string } }
			args := append([]string{"diff", dest, "--before-label=branch=main", "--format=json"}, c.after...)
			must(t, json.Unmarshal(output(t, args...), &got))
			if !slices.Equal(got.Baseline.Runs, c.want) {
				t.Errorf("%s: the history is %v, want %v", name, got.Baseline.Runs, c.want)
			}
		}
	})
}

func TestTheSkillsExamplesWork(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeNight(t, filepath.Join(dir, "before"), 0, 100*time.Microsecond)
	writeNight(t, filepath.Join(dir, "after"), 1, 200*time.Microsecond)
	promised := [][]string{
		{`"headlines"`, `"omitted_rows"`, `"opportunities"`, `"interval"`, `"straggler"`, `"findings"`},
		{`"verdict": "regression"`, `"reasons"`, `"layers"`, `"cautions"`, "exit code 4"},
		{"1 done"},
		{`"branch": "main"`, `"id"`},
		{}, // It prints nothing.
	}
	blocks := shellBlocks(t, "skills/aftertrace/SKILL.md")
	if len(blocks) != len(promised) {
		t.Fatalf("the skill has %d examples, and this test knows %d", len(blocks), len(promised))
	}
	for i, want := range promised {
		output, err := shell(t, dir, blocks[i]).CombinedOutput()
		if err != nil {
			t.Fatalf("%s failed: %v\n%s", blocks[i], err, output)
		}
		wantText(t, string(output), want...)
	}
	wantText(t, finish(t, 0, "table", filepath.Join(dir, "steps.json.gz")), "Self CUDA time total")
}
