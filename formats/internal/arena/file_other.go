//go:build !linux

package arena

import "os"

// Only Linux promises to take released pages out of the resident memory at once.
const canMap = false

func tempIsInMemory() bool { return false }

func mapRegion(*os.File, int64, int) ([]byte, error) { return nil, ErrNoDisk }

func releaseRegion([]byte) {}

func unmapRegion([]byte) {}
