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

// onTrace runs the chosen groups on one trace, all in the same rounds.
func (b *bench) onTrace(ctx context.Context, path string) (*contest, error) {
	c, err := b.newContest()
	if err != nil {
		return nil, err
	}
	defer c.clear()
	name := filepath.Base(cmp.Or(path, "a synthetic trace"))
	m, err := b.newMaker(ctx, c.dir, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	g := groups{contest: c, make: m, copies: m.seed.copiesFor(b.size)}
	g.clean = m.repeated("clean.json", m.seed, g.copies, false)
	c.title = fmt.Sprintf("%s × %d", name, g.copies)
	for _, group := range []struct {
		name string
		add  func()
	}{
		{"job", g.addJob}, {"table", g.addTable}, {"layout", g.addLayout}, {"gz", g.addGz},
		{"damage", g.addDamage}, {"scale", g.addScale}, {"cores", g.addCores},
	} {
		if b.wants(group.name) {
			group.add()
		}
	}
	if m.err != nil {
		return nil, fmt.Errorf("%s: %w", name, m.err)
	}
	return c, c.race(ctx)
}

// groups enter the programs of each group in a contest, and state the targets.
type groups struct {
	*contest
	make   *maker
	copies int64
	clean  *input
}

const mostRSS = 300 // MB

func (g *groups) cleanJob() *entrant   { return g.job("job", g.clean, true) }
func (g *groups) cleanTable() *entrant { return g.table("table", g.clean) }

func (g *groups) addJob() {
	job, alone := g.cleanJob(), g.job("job --no-table", g.clean, false)
	cores := fmt.Sprint(runtime.GOMAXPROCS(0))
	pigz := g.compressor(g.clean, "pigz", "-6", "-p", cores)
	g.claim(speed, job, pigz, atLeast(2))
	g.claim(size, job, pigz, atMost(1))
	g.claim(wallTime, job, alone, atMost(1.3))
	for _, peer := range []*entrant{g.compressor(g.clean, "igzip", "-1", "-T", cores), g.compressor(g.clean, "libdeflate-gzip", "-6")} {
		g.claim(speed, job, peer, target{})
		g.claim(size, job, peer, target{})
	}
	g.claim(memory, job, nil, atMost(mostRSS))
}

func (g *groups) tokenScan(name string, in *input) *entrant {
	return g.role(name, "jsontext", in, in.truth.tokens)
}

func (g *groups) addTable() {
	table, sum := g.cleanTable(), g.clean.truth.device
	g.claim(speed, table, g.tokenScan("jsontext scan", g.clean), atLeast(4))
	g.claim(speed, table, g.role("kernel sum, encoding/json", "encoding/json", g.clean, sum.calls, sum.ns), target{})
	g.claim(speed, table, g.duckDB(g.clean), target{})
	g.claim(speed, table, g.orjson(g.clean), target{})
	g.claim(memory, table, nil, atMost(mostRSS))
}

func (g *groups) addLayout() {
	for _, layout := range []string{"re-indented", "one line"} {
		in := g.make.relaid(strings.ReplaceAll(layout, " ", "-")+".json", g.copies, layout == "one line")
		g.claim(speed, g.table("table, "+layout, in), g.tokenScan("jsontext scan, "+layout, in), atLeast(2))
	}
}

func (g *groups) addGz() {
	in := g.make.zipped(g.clean)
	table := g.table("table from .gz", in)
	g.claim(wallTime, table, g.role("our unzip alone", "unzip", in, in.content.size), atMost(1.3))
	g.claim(wallTime, table, g.unzipper(in, "pigz"), target{})
	g.claim(wallTime, table, g.unzipper(in, "igzip"), target{})
}

func (g *groups) addDamage() {
	hasKernels := slices.ContainsFunc(g.make.seed.slots, func(s slot) bool { return s.kind == kernelSlot })
	in := g.clean
	if hasKernels {
		in = g.make.repeated("damaged.json", g.make.seed, g.copies, true)
	}
	table, job := g.table("table, damaged", in), g.job("job, damaged", in, true)
	if !hasKernels {
		table.skipped, job.skipped = "the trace has no kernels", "the trace has no kernels"
	}
	g.claim(wallTime, table, g.cleanTable(), atMost(3))
	g.claim(wallTime, job, g.cleanJob(), atMost(3))
}

func (g *groups) addScale() {
	in := g.make.repeated("large.json", g.make.seed, g.copies*int64(g.b.scale), false)
	suffix, linear := fmt.Sprintf(", %d× the size", g.b.scale), atMost(float64(11*g.b.scale)/10)
	job, table := g.job("job"+suffix, in, true), g.table("table"+suffix, in)
	for _, what := range []measure{wallTime, memory} {
		g.claim(what, job, g.cleanJob(), linear)
		g.claim(what, table, g.cleanTable(), linear)
	}
}

func (g *groups) addCores() {
	cpus := twoCPUs()
	var jobs, tables []*entrant
	for i, cores := range []string{"1 core", "2 cores"} {
		pin := []string{"taskset", "-c", strings.Join(cpus[:min(i+1, len(cpus))], ",")}
		jobs = append(jobs, g.job("job, "+cores, g.clean, true, pin...))
		tables = append(tables, g.table("table, "+cores, g.clean, pin...))
	}
	for _, e := range slices.Concat(jobs, tables) {
		if len(cpus) < 2 {
			e.skipped = "there are no two cores to pin it to"
		}
		e.needs("taskset")
	}
	g.claim(speed, jobs[1], jobs[0], atLeast(1.7))
	g.claim(speed, tables[1], tables[0], atLeast(1.7))
}
