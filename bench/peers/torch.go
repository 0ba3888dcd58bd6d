package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aftertrace/aftertrace/formats"
)

// A dump is what live_profile.py reports of PyTorch's work on one profile.
type dump struct {
	Export, Gzip, Table struct{ Wall, CPU time.Duration }
	Operators           map[string]struct{ Calls, NS int64 }
}

// onLiveProfile has PyTorch record, gzip and tabulate a profile, and then runs our job on the very same trace.
func (b *bench) onLiveProfile(ctx context.Context) (*contest, error) {
	c, err := b.newContest()
	if err != nil {
		return nil, err
	}
	defer c.clear()
	c.title = "a live PyTorch profile"
	in := &input{path: filepath.Join(c.dir, "live.json")}
	job := c.job("job", in, true).needs("torch")
	var theirs []*entrant
	for _, part := range []string{"export (not replaced)", "gzip", "table", "gzip and table"} {
		theirs = append(theirs, (&entrant{name: "PyTorch's " + part, in: in, b: b}).needs("torch"))
	}
	for n := 0; n < b.torchRuns && job.skipped == "" && job.err == nil; n++ {
		b.say("PyTorch records, zips and tabulates profile %d of %d", n+1, b.torchRuns)
		runs, err := c.record(ctx, in)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.title, err)
		}
		for i, e := range theirs {
			e.runs = append(e.runs, runs[i])
		}
		if err := c.race(ctx); err != nil {
			return nil, err
		}
	}
	c.entrants = append(c.entrants, theirs...)
	c.claim(speed, job, theirs[3], atLeast(100))
	c.claim(size, job, theirs[1], target{})
	return c, nil
}

// record makes in a new profile, and returns the usage of PyTorch's export, its gzip, its table, and the last two together.
func (c *contest) record(ctx context.Context, in *input) ([]usage, error) {
	zipped, report := in.path+".gz", filepath.Join(c.dir, "live.report.json")
	whole, err := c.b.launch(ctx, filepath.Join(c.dir, "live.stdout"),
		c.b.python, filepath.Join(c.b.dir, "live_profile.py"), fmt.Sprint(c.b.torchSize), zipped, report)
	if err != nil {
		return nil, err
	}
	var d dump
	if err := readJSON(report, &d); err != nil {
		return nil, err
	}
	*in = input{path: in.path, checkRows: d.checkRows}
	if err := createFile(in.path, func(w io.Writer) error { return copyFile(io.MultiWriter(w, &in.content), zipped, true) }); err != nil {
		return nil, err
	}
	info, err := os.Stat(zipped)
	if err != nil {
		return nil, err
	}
	return []usage{
		{Wall: d.Export.Wall, CPU: d.Export.CPU},
		{Wall: d.Gzip.Wall, CPU: d.Gzip.CPU, Output: info.Size()},
		{Wall: d.Table.Wall, CPU: d.Table.CPU},
		{Wall: d.Gzip.Wall + d.Table.Wall, CPU: d.Gzip.CPU + d.Table.CPU, RSS: whole.RSS, Output: info.Size()},
	}, nil
}

// checkRows compares each operator's calls and CPU total with PyTorch's. Self times cannot be compared:
// recent releases take Python frames off them, and we do not.
func (d *dump) checkRows(rows []formats.Row) error {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r formats.Row) bool { return !strings.HasPrefix(r.Name, "aten::") })
	for _, row := range rows {
		// PyTorch adds up microseconds as floats, which can be out by a rounding for each call.
		if want := d.Operators[row.Name]; row.Calls != want.Calls || max(row.CPU-want.NS, want.NS-row.CPU) > row.Calls {
			return fmt.Errorf("%s has %d calls of %d ns, and in PyTorch's table %d of %d ns", row.Name, row.Calls, row.CPU, want.Calls, want.NS)
		}
	}
	if len(rows) != len(d.Operators) || len(rows) == 0 {
		return fmt.Errorf("its table has %d operators, and PyTorch's %d", len(rows), len(d.Operators))
	}
	return nil
}
