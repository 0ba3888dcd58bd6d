package arena

import "golang.org/x/sys/unix"

// prefault has the kernel map the pages of a new array in one call, which costs much less than a
// fault for each.
func prefault(array []byte) {
	// It changes no byte, and kernels before 5.14 refuse it.
	_ = unix.Madvise(array, unix.MADV_POPULATE_WRITE)
}
