package arena

import (
	"fmt"
	"reflect"
	"unsafe"
)

// Make is like make([]T, n). T must hold no pointer, since the garbage collector does not look into
// the scratch file.
func Make[T any](a *Arena, n int) []T {
	if n == 0 || !a.Spilling() {
		return OnHeap[T](n)
	}
	mapped, err := a.file.allocate(n * sizeOf[T]())
	if err != nil {
		a.fail(err)
		return make([]T, n)
	}
	return view[T](mapped)
}

// OnHeap is like make([]T, n), for an array that is about to be filled.
func OnHeap[T any](n int) []T {
	// Go aligns arrays of this size to pages.
	const worthPrefaulting = 64 << 10
	s := make([]T, n)
	if n*sizeOf[T]() >= worthPrefaulting {
		prefault(bytesOf(s))
	}
	return s
}

// Store returns a copy of s in the scratch file of a spilling arena, or s itself if that fails.
// It is quicker than filling a slice from Make, and maps no page.
func Store[T any](a *Arena, s []T) []T {
	if len(s) == 0 {
		return s
	}
	mapped, err := a.file.store(bytesOf(s))
	if err != nil {
		a.fail(err)
		return s
	}
	return view[T](mapped)
}

// Repeat returns a slice that holds one value n times.
func Repeat[T any](a *Arena, value T, n int) []T {
	s := Make[T](a, n)
	for piece := range Pieces(a, s) {
		for i := range piece {
			piece[i] = value
		}
	}
	return s
}

// Append is like append, but doubles the capacity. That leaves a quarter of the garbage that append
// would.
func Append[T any](a *Arena, s []T, value T) []T {
	if len(s) == cap(s) {
		s = Grow(a, s, 4)
	}
	return append(s, value)
}

// Grow is like slices.Grow, but at least doubles the capacity.
func Grow[T any](a *Arena, s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	return AppendAll(a, Make[T](a, max(len(s)+n, 2*cap(s)))[:0], s)
}

// AppendAll is like append(s, more...).
func AppendAll[T any](a *Arena, s, more []T) []T {
	s = Grow(a, s, len(more))
	for piece := range Pieces(a, more) {
		s = append(s, piece...)
		Touch(a, &s[len(s)-1])
	}
	return s
}

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), len(s)*sizeOf[T]())
}

func view[T any](mapped []byte) []T {
	if t := reflect.TypeFor[T](); holdsPointer(t) {
		panic(fmt.Sprintf("arena: %v holds a pointer", t))
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&mapped[0])), len(mapped)/sizeOf[T]())
}

func holdsPointer(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return holdsPointer(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if holdsPointer(t.Field(i).Type) {
				return true
			}
		}
		return false
	default:
		isNumber := t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128
		return !isNumber
	}
}
