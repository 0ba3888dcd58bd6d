// Package panics turns a panic into an error, so that one bad trace cannot end a worker.
package panics

import (
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// An Error is a panic that Call caught.
type Error struct {
	Value any
	Stack []byte
}

func (e *Error) Error() string {
	return fmt.Sprintf("internal error: %v; please report it with the trace", e.Value)
}

// Call calls f and returns its error. If f panics, Call returns the panic as an *Error.
// So it does if f uses a mapped file whose disk has failed, which would otherwise end the process.
func Call(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error: // Together passed this on, with the stack of the task that panicked.
			err = r
		default:
			err = &Error{Value: r, Stack: debug.Stack()}
		}
	}()
	return f()
}

// Together runs tasks on at most cores goroutines, and waits for all of them. If a task panics,
// Together panics on the caller's goroutine afterwards, where a surrounding Call can catch it.
func Together(cores int, tasks ...func()) {
	var group errgroup.Group
	group.SetLimit(max(cores, 1))
	for _, task := range tasks {
		group.Go(func() error {
			return Call(func() error {
				task()
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		panic(err)
	}
}
