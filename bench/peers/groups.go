package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// onTrace runs the chosen groups on one trace. The commands of all groups are interleaved in the
// same rounds.
func (h *harness) onTrace(ctx context.Context, path string) (*comparison, error) {
	c, err := h.newComparison()
	if err != nil {
		return nil, err
	}
	defer c.clear()
	name := filepath.Base(cmp.Or(path, "a synthetic trace"))
	m, err := h.newMaker(ctx, c.dir, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	g := groups{comparison: c, inputs: m, copies: m.seed.copiesFor(h.size)}
	g.clean = m.repeated("clean.json", m.seed, g.copies, false)
	c.title = fmt.Sprintf("%s × %d", name, g.copies)
	for _, group := range []struct {
		name string
		add  func()
	}{
		{"job", g.addJob}, {"libdeflate", g.addLibdeflate}, {"earlier", g.addEarlier},
		{"table", g.addTable}, {"layout", g.addLayout}, {"gz", g.addGz},
		{"damage", g.addDamage}, {"scale", g.addScale}, {"cores", g.addCores},
		{"bucket", g.addBucket}, {"memory", g.addMemory},
	} {
		if h.wants(group.name) {
			group.add()
		}
	}
	if m.err != nil {
		return nil, fmt.Errorf("%s: %w", name, m.err)
	}
	return c, c.runRounds(ctx)
}

// groups has a method for each group, which adds the group's commands and targets to a comparison.
type groups struct {
	*comparison
	inputs *maker
	copies int64
	clean  *input
}

const maxRSS = 300 // MB

func (g *groups) cleanJob() *command   { return g.job("job", g.clean, true, g.h.binary) }
func (g *groups) cleanTable() *command { return g.table("table", g.clean, g.h.binary) }

// hasFrames reports whether the trace has Python frames. The table skips those, so a trace without
// them takes more work per byte, and has other targets.
func (g *groups) hasFrames() bool {
	isFrame := func(e event) bool { return e.category == "python_function" }
	return slices.ContainsFunc(g.inputs.seed.events, isFrame)
}

func (g *groups) addJob() {
	cores := fmt.Sprint(runtime.GOMAXPROCS(0))
	job := g.cleanJob()
	alone := g.job("job --no-table", g.clean, false, g.h.binary)
	pigz := g.compressor(g.clean, "pigz", "-6", "-p", cores)
	igzip := g.compressor(g.clean, "igzip", "-1", "-T", cores)
	overPigz := atLeast(3.5)
	if g.hasFrames() {
		overPigz = atLeast(4)
	}
	g.claim(speed, job, pigz, overPigz)
	g.claim(size, job, pigz, atMost(1))
	g.claim(speed, job, igzip, atLeast(1))
	g.claim(size, job, igzip, target{})
	g.claim(wallTime, job, g.cat(g.clean), target{})
	g.claim(wallTime, job, alone, target{})
	g.claim(memory, job, nil, atMost(maxRSS))
}

func (g *groups) addLibdeflate() {
	peer := g.compressor(g.clean, "libdeflate-gzip", "-6")
	g.claim(speed, g.cleanJob(), peer, target{})
	g.claim(size, g.cleanJob(), peer, target{})
}

// needsEarlier skips the command unless there is a binary of an earlier release.
func (cmd *command) needsEarlier() *command {
	if cmd.h.earlier == "" {
		cmd.skipped = "-earlier names no binary"
	}
	return cmd
}

// addEarlier has the targets against release 16c42ac.
func (g *groups) addEarlier() {
	earlierJob := g.job("earlier job", g.clean, true, g.h.earlier).needsEarlier()
	g.claim(speed, g.cleanJob(), earlierJob, atLeast(1.2))

	zipped := g.inputs.zipped(g.clean)
	job := g.job("job from .gz", zipped, true, g.h.binary).needs("python")
	earlierJob = g.job("earlier job from .gz", zipped, true, g.h.earlier).needsEarlier()
	g.claim(speed, job, earlierJob.needs("python"), atLeast(1.2))
	g.claim(wallTime, job, g.unzipper(zipped, "igzip"), target{})

	earlierTable := g.table("earlier table", g.clean, g.h.earlier).needsEarlier()
	g.claim(speed, g.cleanTable(), earlierTable, target{})

	start := g.start("start", g.h.binary)
	earlierStart := g.start("earlier start", g.h.earlier).needsEarlier()
	g.claim(wallTime, start, earlierStart, target{})
	g.claim(memory, start, earlierStart, target{})
}

func (g *groups) addBucket() {
	in := *g.clean
	in.url, g.stopServer = serveAsS3(in.path)
	job := g.job("job from S3", &in, true, g.h.binary)
	earlierJob := g.job("earlier job from S3", &in, true, g.h.earlier).needsEarlier()
	g.claim(speed, job, earlierJob, atLeast(3))
	g.claim(wallTime, job, g.cleanJob(), target{})
	g.claim(memory, job, nil, atMost(maxRSS))
}

func (g *groups) addMemory() {
	small := g.limitedJob("job", g.clean, 192)
	// A trace with Python frames has few events for its size, so it is not worth the time.
	if g.h.large == 0 || g.hasFrames() {
		return
	}
	in := g.inputs.repeated("larger.json", g.inputs.seed, g.inputs.seed.copiesFor(g.h.large), false)
	g.claim(timePerGB, g.limitedJob("large job", in, 512), small, atMost(1.1))
}

// limitedJob adds a job with a limit on its memory, and compares it with the job without one.
func (g *groups) limitedJob(name string, in *input, limitMiB int) *command {
	limit := fmt.Sprintf("%dMiB", limitMiB)
	limited := g.job(name+" in "+limit, in, true, g.h.binary).with("--memory", limit)
	unlimited := g.job(name, in, true, g.h.binary)
	g.claim(memoryInMiB, limited, nil, atMost(float64(limitMiB)))
	g.claim(wallTime, limited, unlimited, atMost(2))
	g.claim(timePerGB, limited, nil, target{})
	g.claimSameOutputs(limited, unlimited)
	return limited
}

func (g *groups) tokenScan(name string, in *input) *command {
	return g.role(name, "jsontext", in, in.totals.tokens)
}

func (g *groups) addTable() {
	table, sum := g.cleanTable(), g.clean.totals.device
	g.claim(speed, table, g.tokenScan("jsontext scan", g.clean), atLeast(4))
	standardLibrary := g.role("kernel sum, encoding/json", "encoding/json", g.clean, sum.calls, sum.ns)
	g.claim(speed, table, standardLibrary, target{})
	g.claim(speed, table, g.duckDB(g.clean), target{})
	g.claim(speed, table, g.orjson(g.clean), target{})
	g.claim(memory, table, nil, atMost(maxRSS))
}

func (g *groups) addLayout() {
	for _, layout := range []string{"re-indented", "one line"} {
		name := strings.ReplaceAll(layout, " ", "-") + ".json"
		in := g.inputs.reformatted(name, g.copies, layout == "one line")
		table := g.table("table, "+layout, in, g.h.binary)
		g.claim(speed, table, g.tokenScan("jsontext scan, "+layout, in), atLeast(2))
	}
}

func (g *groups) addGz() {
	in := g.inputs.zipped(g.clean)
	table := g.table("table from .gz", in, g.h.binary).needs("python")
	unzip := g.role("our unzip alone", "unzip", in, in.content.size).needs("python")
	g.claim(wallTime, table, unzip, atMost(1.3))
	g.claim(wallTime, table, g.unzipper(in, "pigz"), target{})
	g.claim(wallTime, table, g.unzipper(in, "igzip"), target{})
}

func (g *groups) addDamage() {
	isKernel := func(s slot) bool { return s.kind == kernelSlot }
	hasKernels := slices.ContainsFunc(g.inputs.seed.slots, isKernel)
	in := g.clean
	if hasKernels {
		in = g.inputs.repeated("damaged.json", g.inputs.seed, g.copies, true)
	}
	table := g.table("table, damaged", in, g.h.binary)
	job := g.job("job, damaged", in, true, g.h.binary)
	if !hasKernels {
		table.skipped, job.skipped = "the trace has no kernels", "the trace has no kernels"
	}
	g.claim(wallTime, table, g.cleanTable(), atMost(3))
	g.claim(wallTime, job, g.cleanJob(), atMost(3))
}

func (g *groups) addScale() {
	in := g.inputs.repeated("large.json", g.inputs.seed, g.copies*int64(g.h.scale), false)
	suffix, linear := fmt.Sprintf(", %d× the size", g.h.scale), atMost(float64(11*g.h.scale)/10)
	job, table := g.job("job"+suffix, in, true, g.h.binary), g.table("table"+suffix, in, g.h.binary)
	for _, what := range []measure{wallTime, memory} {
		g.claim(what, job, g.cleanJob(), linear)
		g.claim(what, table, g.cleanTable(), linear)
	}
}

func (g *groups) addCores() {
	cpus := twoCPUs()
	var jobs, tables []*command
	for i, cores := range []string{"1 core", "2 cores"} {
		pinned := []string{"taskset", "-c", strings.Join(cpus[:min(i+1, len(cpus))], ","), g.h.binary}
		jobs = append(jobs, g.job("job, "+cores, g.clean, true, pinned...))
		tables = append(tables, g.table("table, "+cores, g.clean, pinned...))
	}
	for _, cmd := range slices.Concat(jobs, tables) {
		if len(cpus) < 2 {
			cmd.skipped = "there are no two cores to pin it to"
		}
		cmd.needs("taskset")
	}
	g.claim(speed, jobs[1], jobs[0], atLeast(1.7))
	g.claim(speed, tables[1], tables[0], atLeast(1.7))
}
