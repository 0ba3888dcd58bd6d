//go:build linux

// Package fence gives tests memory that lies between two forbidden pages. The compiler's checks do
// not see into assembly, but an access that leaves such memory ends the test with a fault.
package fence

import (
	"os"
	"syscall"
	"testing"
)

// Memory returns at least size bytes of zeros, with a forbidden page directly before and after them.
// They are freed when the test ends.
func Memory(t testing.TB, size int) []byte {
	t.Helper()
	page := os.Getpagesize()
	end := page + (size+page-1)/page*page
	pages, err := syscall.Mmap(-1, 0, end+page, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(pages) })
	if err := syscall.Mprotect(pages[page:end], syscall.PROT_READ|syscall.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return pages[page:end:end]
}
