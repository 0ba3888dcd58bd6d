package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A usage is what one run of a program took.
type usage struct {
	Wall, CPU          time.Duration
	RSS, Input, Output int64
}

// launch runs a program, writes its standard output to the file out, and returns its usage.
//
// A child's peak RSS starts at that of its parent, and this process holds whole traces in memory.
// So the program is started by a new, small process: this same binary in the role of a stopwatch.
func (h *harness) launch(ctx context.Context, out string, argv ...string) (u usage, err error) {
	cmd := exec.CommandContext(ctx, h.self, slices.Concat([]string{roleFlag, "stopwatch", out}, argv)...)
	// The user's settings would change what is compared.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return strings.HasPrefix(name, "AFTERTRACE_") || strings.HasPrefix(name, "AWS_") ||
			name == "GZIP" || name == "PIGZ"
	})
	cmd.Env = append(cmd.Env, s3Environment...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	text, err := cmd.Output()
	if ctx.Err() != nil {
		return u, context.Cause(ctx)
	}
	if err != nil {
		last := stderr.Bytes()[max(stderr.Len()-600, 0):]
		oneLine := strings.Join(strings.Fields(string(last)), " ")
		return u, fmt.Errorf("%s failed: %s", argv[0], cmp.Or(oneLine, err.Error()))
	}
	return u, json.Unmarshal(text, &u)
}

// stopwatch runs a program and prints its usage.
func stopwatch(out string, argv []string) error {
	f, err := os.Create(out)
	if err != nil {
		return err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = f, os.Stderr
	start := time.Now()
	err = cmd.Run()
	u := usage{Wall: time.Since(start)}
	if err = cmp.Or(err, f.Close()); err != nil {
		return err
	}
	u.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	if rusage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		u.RSS = int64(rusage.Maxrss) //nolint:unconvert // it is an int32 on some systems
	}
	if runtime.GOOS != "darwin" {
		u.RSS *= 1024
	}
	return json.NewEncoder(os.Stdout).Encode(u)
}
