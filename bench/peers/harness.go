package main

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/aftertrace/aftertrace/bench/internal/machine"
)

//go:embed *.py
var scripts embed.FS

// A harness knows which programs are installed, and has a scratch folder in which to run them.
type harness struct {
	options
	self, dir string
	installed map[string]string // versions, by peer
	log       io.Writer
}

var peerNames = []string{
	"pigz", "igzip", "libdeflate-gzip", "duckdb", "python", "orjson", "torch", "taskset",
}

func newHarness(ctx context.Context, o options, log io.Writer) (_ *harness, err error) {
	h := &harness{options: o, installed: map[string]string{}, log: log}
	if h.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if h.dir, err = os.MkdirTemp(o.scratch, "aftertrace-peers-"); err != nil {
		return nil, fmt.Errorf("%w: give -scratch a folder that can be written to", err)
	}
	defer func() {
		if err != nil {
			h.close()
		}
	}()
	if err := os.CopyFS(h.dir, scripts); err != nil {
		return nil, err
	}
	h.keep = cmp.Or(h.keep, h.dir)
	if err := os.MkdirAll(h.keep, 0o755); err != nil {
		return nil, fmt.Errorf("%w: give -keep a folder that can be written to", err)
	}
	if h.binary == "" {
		if err := h.build(ctx); err != nil {
			return nil, err
		}
	}
	if h.installed["aftertrace"], err = versionOf(ctx, h.binary); err != nil {
		return nil, fmt.Errorf("cannot run aftertrace: %w; "+
			"give -binary its path, or leave that out to have it built", err)
	}
	if h.earlier != "" {
		if h.installed["earlier"], err = versionOf(ctx, h.earlier); err != nil {
			return nil, fmt.Errorf("cannot run the earlier aftertrace: %w; give -earlier its path", err)
		}
	}
	for _, peer := range peerNames {
		if version, ok := h.probe(ctx, peer); ok {
			h.installed[peer] = version
		}
	}
	return h, nil
}

func (h *harness) build(ctx context.Context) error {
	h.binary = filepath.Join(h.dir, "aftertrace")
	h.say("building aftertrace")
	const command = "github.com/aftertrace/aftertrace/cmd/aftertrace"
	build := exec.CommandContext(ctx, "go", "build", "-o", h.binary, command)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build aftertrace (%w): run this in its module, or give -binary\n%s",
			err, out)
	}
	return nil
}

func versionOf(ctx context.Context, aftertrace string) (string, error) {
	out, err := exec.CommandContext(ctx, aftertrace, "--version").Output()
	return strings.TrimSpace(strings.TrimPrefix(string(out), "aftertrace version")), err
}

// close removes the folder. A failure is ignored, since only scratch files would be left.
func (h *harness) close() { _ = os.RemoveAll(h.dir) }

func (h *harness) say(format string, args ...any) { fmt.Fprintf(h.log, "peers: "+format+"\n", args...) }

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)

// probe returns a peer's version, and reports whether the peer is installed.
func (h *harness) probe(ctx context.Context, peer string) (version string, ok bool) {
	argv := []string{peer, "-V"}
	switch peer {
	case "duckdb":
		argv[1] = "--version"
	case "python":
		argv[0] = h.python
	case "orjson", "torch":
		const script = "import importlib.metadata as m, sys; print(m.version(sys.argv[1]))"
		argv = []string{h.python, "-c", script, peer}
	}
	out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	return string(versionNumber.Find(out)), err == nil
}

func (h *harness) describe(w io.Writer) {
	have, lack := []string{"aftertrace " + h.installed["aftertrace"], runtime.Version()}, []string{}
	for _, peer := range peerNames {
		if version, ok := h.installed[peer]; ok {
			have = append(have, strings.TrimSpace(peer+" "+version))
		} else {
			lack = append(lack, peer)
		}
	}
	fmt.Fprintln(w, "Machine:", machine.This(runtime.GOMAXPROCS(0)))
	fmt.Fprintln(w, "Programs:", strings.Join(have, ", "))
	if h.earlier != "" {
		fmt.Fprintf(w, "Earlier: %s, version %s\n", filepath.Base(h.earlier), h.installed["earlier"])
	}
	if len(lack) > 0 {
		fmt.Fprintf(w, "Not installed: %s\n", strings.Join(lack, ", "))
	}
	fmt.Fprintln(w, "Figures are medians of interleaved runs, with the input in the page cache; "+
		"± is half their range, and RSS their peak.")
	fmt.Fprintln(w, "A ratio is the median of the ratios within each round.")
	fmt.Fprintln(w, "Our jobs sync their outputs to disk, and the peers do not.")
}

// twoCPUs returns the first two processors that this process may use, or as many as there are.
func twoCPUs() (cpus []string) {
	for span := range strings.SplitSeq(machine.ProcField("self/status", "Cpus_allowed_list"), ",") {
		var first, last int
		if n, _ := fmt.Sscanf(span, "%d-%d", &first, &last); n > 0 {
			for cpu := first; cpu <= max(first, last); cpu++ {
				cpus = append(cpus, fmt.Sprint(cpu))
			}
		}
	}
	return cpus[:min(len(cpus), 2)]
}
