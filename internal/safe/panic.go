package safe

import (
	"fmt"
	"runtime/debug"
)

// A PanicError is a panic that Call caught.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("internal error: %v; please report it with the trace", e.Value)
}

// Call returns f's error, or its panic as one, so that one bad trace cannot end a worker.
func Call(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = &PanicError{Value: r, Stack: debug.Stack()}
		}
	}()
	return f()
}
