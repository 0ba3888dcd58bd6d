// Command peers runs aftertrace side by side with the tools that it replaces, and prints their
// times, memory and output sizes, and the ratios between them.
//
//	go run ./bench/peers [flags] [TRACE...]
//
// Each TRACE is a valid Kineto trace, which may be gzipped. Its events are repeated until it has
// the size given by -size. Without a TRACE, a synthetic trace is used. The other tools are looked
// up in PATH, and any that are missing are named and skipped.
//
// The answer of every run is checked. The exit code is 1 if a program fails or gives a wrong
// answer. A missed performance target does not change the exit code.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
)

func main() {
	if code, ok := playRole(os.Args[1:]); ok {
		os.Exit(code)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

type options struct {
	traces, groups          []string
	size, torchSize, large  int64
	scale, runs, torchRuns  int
	binary, earlier, python string
	scratch, keep           string
}

var groupHelp = map[string]string{
	"job":        "the whole job, against our gzip stage alone, pigz, igzip and cat",
	"bucket":     "the job from a loopback S3 with 80 MB/s for each connection, against -earlier",
	"memory":     "the job in 192 MiB, and on a trace of the size -large in 512 MiB, against no limit",
	"libdeflate": "the whole job, against libdeflate",
	"earlier":    "the job, the job on a trace that Python gzipped, the table and the start, against the -earlier binary",
	"table":      "the table, against jsontext, encoding/json, DuckDB and orjson",
	"layout":     "the table of the trace re-indented and on one line, against jsontext",
	"gz":         "the table of a trace that Python gzipped, against unzipping alone",
	"damage":     "the table and the job with damage in every kernel event, against the clean trace",
	"scale":      "the table and the job on -scale times the size",
	"cores":      "the table and the job on two cores, against one",
	"torch":      "the job, against PyTorch's own gzip and table of the same live profile",
}

func (o options) wants(group string) bool { return slices.Contains(o.groups, group) }

// seeds returns the paths of the traces to repeat. An empty path stands for a synthetic trace.
func (o options) seeds() []string {
	switch {
	case slices.Equal(o.groups, []string{"torch"}):
		return nil
	case len(o.traces) == 0:
		return []string{""}
	}
	return o.traces
}

func parseOptions(args []string, stderr io.Writer) (options, error) {
	var o options
	all := slices.Sorted(maps.Keys(groupHelp))
	f := flag.NewFlagSet("peers", flag.ContinueOnError)
	f.SetOutput(stderr)
	groups := f.String("groups", strings.Join(all, ","), "what to compare")
	size := f.String("size", "1GB", "size that each trace is repeated to")
	torchSize := f.String("torch-size", "200MB", "size of the live profile")
	large := f.String("large", "",
		"size of a second trace for the group memory, such as 10GB (default: none)")
	f.IntVar(&o.scale, "scale", 10, "how many times larger the trace of the group scale is")
	f.IntVar(&o.runs, "runs", 5, "interleaved runs of each program")
	f.IntVar(&o.torchRuns, "torch-runs", 1,
		"live profiles to record; PyTorch can export and tabulate each profile only once")
	f.StringVar(&o.binary, "binary", "", "aftertrace binary (default: build it from this module)")
	f.StringVar(&o.earlier, "earlier", "",
		"binary of an earlier release, for the groups earlier and bucket")
	f.StringVar(&o.keep, "keep", "",
		"folder in which to cache slow inputs: Python's gzips, and live profiles with PyTorch's times")
	f.StringVar(&o.python, "python", "python3", "Python that has orjson and torch")
	f.StringVar(&o.scratch, "scratch", "",
		"folder with room for (-scale + 6) × -size + -large bytes (default: the temporary folder)")
	f.Usage = func() {
		fmt.Fprintln(stderr, "usage: go run ./bench/peers [flags] [TRACE...]")
		f.PrintDefaults()
		fmt.Fprintln(stderr, "groups:")
		for _, group := range all {
			fmt.Fprintf(stderr, "  %-10s %s\n", group, groupHelp[group])
		}
	}
	if err := f.Parse(args); err != nil {
		return o, err
	}
	o.traces, o.groups = f.Args(), strings.Split(*groups, ",")
	var problems []error
	for _, group := range o.groups {
		if groupHelp[group] == "" {
			err := fmt.Errorf("there is no group %q: use any of %s", group, strings.Join(all, ","))
			problems = append(problems, err)
		}
	}
	bytesOf := func(text string) int64 {
		n, err := humanize.ParseBytes(text)
		if err != nil || n == 0 || n > 1<<50 {
			problems = append(problems, fmt.Errorf("%q is not a size: give one such as 50MB", text))
		}
		return int64(n)
	}
	o.size, o.torchSize = bytesOf(*size), bytesOf(*torchSize)
	if *large != "" {
		o.large = bytesOf(*large)
	}
	if min(o.scale, o.runs, o.torchRuns) < 1 {
		problems = append(problems, errors.New("-scale, -runs and -torch-runs must each be 1 or more"))
	}
	for _, path := range o.traces {
		if _, err := os.Stat(path); err != nil {
			problems = append(problems, fmt.Errorf("%w: name traces that exist, after all flags", err))
		}
	}
	err := errors.Join(problems...)
	if err != nil {
		fmt.Fprintln(stderr, err)
	}
	return o, err
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	o, err := parseOptions(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if err != nil {
		return 2
	}
	if err := compare(ctx, o, stdout, stderr); err != nil {
		fmt.Fprintln(stderr, "peers:", err)
		return 1
	}
	return 0
}

func compare(ctx context.Context, o options, stdout, stderr io.Writer) error {
	h, err := newHarness(ctx, o, stderr)
	if err != nil {
		return err
	}
	defer h.close()
	h.describe(stdout)
	var failures []error
	report := func(c *comparison, err error) {
		if err == nil {
			c.print(stdout)
			err = c.failures()
		}
		failures = append(failures, err)
	}
	for _, path := range o.seeds() {
		if ctx.Err() == nil {
			report(h.onTrace(ctx, path))
		}
	}
	if o.wants("torch") && ctx.Err() == nil {
		report(h.onLiveProfile(ctx))
	}
	return errors.Join(failures...)
}
