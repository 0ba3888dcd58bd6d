package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/aftertrace/aftertrace/bench/internal/timing"
)

// A comparison is a set of commands that are timed in turn on inputs made from one trace, together
// with the claims that compare them.
type comparison struct {
	h           *harness
	title       string
	dir         string
	commands    []*command
	claims      []claim
	sameOutputs []sameOutputs
	stopServer  func() // nil unless the comparison has started one
}

// A command is one program on one input.
type command struct {
	name string
	in   *input // nil if it reads none
	argv []string
	// check verifies a run, given the path of its standard output. It returns the size of the trace
	// that the run stored, if any.
	check func(out string) (int64, error)
	// extraRuns are added to each round of a command that is so short that a few runs would show
	// only noise.
	extraRuns int
	// keepsOutputs makes each run of a job add the fingerprints of what it stored to outputs.
	keepsOutputs bool

	h       *harness
	runs    []usage
	outputs []map[string]fingerprint
	skipped string
	err     error
}

func (h *harness) newComparison() (*comparison, error) {
	dir, err := os.MkdirTemp(h.dir, "")
	return &comparison{h: h, dir: dir}, err
}

// clear frees the disk for the next comparison. If that fails, harness.close tries again.
func (c *comparison) clear() {
	if c.stopServer != nil {
		c.stopServer()
	}
	_ = os.RemoveAll(c.dir)
}

func (c *comparison) outDir() string { return filepath.Join(c.dir, "out") }

// dest is where jobs store their outputs.
func (c *comparison) dest() string { return filepath.Join(c.outDir(), "stored") }

// add adds a command, unless another group has added it already.
func (c *comparison) add(
	name string,
	in *input,
	argv []string,
	check func(string) (int64, error),
) *command {
	sameName := func(cmd *command) bool { return cmd.name == name }
	if i := slices.IndexFunc(c.commands, sameName); i >= 0 {
		return c.commands[i]
	}
	cmd := &command{name: name, in: in, argv: argv, check: check, h: c.h}
	c.commands = append(c.commands, cmd)
	return cmd
}

// with adds flags to the command.
func (cmd *command) with(flags ...string) *command {
	cmd.argv = append(cmd.argv, flags...)
	return cmd
}

// needs skips the command unless all of the peers are installed.
func (cmd *command) needs(peers ...string) *command {
	for _, peer := range peers {
		if _, ok := cmd.h.installed[peer]; !ok {
			cmd.skipped = peer + " is not installed"
		}
	}
	return cmd
}

func (cmd *command) canRun() bool { return cmd.skipped == "" && cmd.err == nil }

func (c *comparison) runRounds(ctx context.Context) error {
	for round, cmd := range timing.Rounds(c.h.runs, c.commands) {
		if cmd.canRun() {
			c.h.say("run %d of %d: %s", round+1, c.h.runs, cmd.name)
		}
		for n := 0; n <= cmd.extraRuns && cmd.canRun(); n++ {
			cmd.err = c.runOnce(ctx, cmd)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (c *comparison) runOnce(ctx context.Context, cmd *command) error {
	if cmd.in != nil {
		// Read the input first, since another command's input may have pushed it out of the page
		// cache.
		if err := copyFile(io.Discard, cmd.in.path); err != nil {
			return err
		}
	}
	// The folder is new each time, since a job that finds its outputs does nothing.
	if err := os.Mkdir(c.outDir(), 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(c.outDir()) //nolint:errcheck // if it stays, the next Mkdir fails
	out := filepath.Join(c.outDir(), "stdout")
	u, err := c.h.launch(ctx, out, cmd.argv...)
	if err != nil {
		return err
	}
	if u.Output, err = cmd.check(out); err != nil {
		return fmt.Errorf("wrong answer: %w", err)
	}
	if cmd.in != nil {
		u.Input = cmd.in.content.size
	}
	cmd.runs = append(cmd.runs, u)
	if !cmd.keepsOutputs {
		return nil
	}
	outputs, err := fingerprintOutputs(c.dest())
	cmd.outputs = append(cmd.outputs, outputs)
	return err
}

func (c *comparison) failures() error {
	var all []error
	for _, cmd := range c.commands {
		if cmd.err != nil {
			all = append(all, fmt.Errorf("%s: %s: %w", c.title, cmd.name, cmd.err))
		}
	}
	for _, claim := range c.sameOutputs {
		if err := claim.check(); err != nil {
			all = append(all, fmt.Errorf("%s: %w", c.title, err))
		}
	}
	return errors.Join(all...)
}
