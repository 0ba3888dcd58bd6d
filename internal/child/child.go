// Package child runs the program that is being profiled, as if nothing stood between it and its caller.
package child

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// Start starts cmd, and returns a function that passes signals on to it until it exits, and returns its exit code
// as a shell would. From then on this process gives way to it, for the processor and for memory.
func Start(cmd *exec.Cmd) (wait func() int, err error) {
	signals := make(chan os.Signal, 16)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2} {
		if !signal.Ignored(s) { // the command inherits what nohup has set
			signal.Notify(signals, s)
		}
	}
	// A closed standard error must not end this process while dumps are left.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := cmd.Start(); err != nil {
		signal.Stop(signals)
		return nil, err
	}
	giveWay()
	return func() int {
		// The signals stay caught: one that was meant for the command may come just after its exit.
		exited := make(chan error)
		go func() { exited <- cmd.Wait() }()
		for {
			select {
			case s := <-signals:
				if (s != syscall.SIGINT && s != syscall.SIGQUIT) || !inForeground() {
					_ = cmd.Process.Signal(s) // it may have just exited
				}
			case err := <-exited:
				return exitCode(err)
			}
		}
	}, nil
}

// inForeground reports whether the terminal sends its keys' signals to the command too. A second SIGINT makes many a server abort.
func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close() //nolint:errcheck // nothing was written
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && int32(group) == int32(syscall.Getpgrp())
}

func exitCode(err error) int {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return exit.ExitCode()
}
