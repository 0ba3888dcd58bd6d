package arena

import (
	"os"
	"sync"

	"github.com/aftertrace/aftertrace/internal/unnamed"
)

// A scratchFile is a file with no name, which not even a killed process leaves behind. It grows by
// regions. Each has its room on the disk before it is mapped, so that no write to it can find the
// disk full.
type scratchFile struct {
	file *os.File

	mu      sync.Mutex
	regions [][]byte
	size    int64  // of all regions
	free    []byte // the unused end of the last region
}

const (
	smallestRegion = 4 << 20
	// alignment suits every type, and keeps the arrays of two goroutines off one cache line.
	alignment = 64
)

func createScratchFile(folder string) (*scratchFile, error) {
	file, err := unnamed.Create(folder)
	if err != nil {
		return nil, err
	}
	return &scratchFile{file: file}, nil
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// allocate returns mapped bytes that are all zero.
func (f *scratchFile) allocate(bytes int) ([]byte, error) {
	mapped, _, err := f.take(bytes)
	return mapped, err
}

// store returns a mapped copy of data.
func (f *scratchFile) store(data []byte) ([]byte, error) {
	mapped, offset, err := f.take(len(data))
	if err == nil {
		_, err = f.file.WriteAt(data, offset)
	}
	return mapped, err
}

// take returns unused bytes, and their offset in the file.
func (f *scratchFile) take(bytes int) (mapped []byte, offset int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.makeRoom(bytes); err != nil {
		return nil, 0, err
	}
	mapped, offset = f.free[:bytes:bytes], f.size-int64(len(f.free))
	f.free = f.free[roundUp(bytes, alignment):]
	return mapped, offset, nil
}

func (f *scratchFile) reserve(bytes int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.makeRoom(bytes)
}

// makeRoom adds a region, unless the last one has enough bytes left. Regions grow with the file, so
// that they stay few.
func (f *scratchFile) makeRoom(bytes int) error {
	if bytes <= len(f.free) {
		return nil
	}
	size := roundUp(max(bytes, int(f.size/8)), smallestRegion)
	region, err := mapRegion(f.file, f.size, size)
	if err != nil {
		return err
	}
	f.regions, f.free = append(f.regions, region), region
	f.size += int64(size)
	return nil
}

// releasePages takes the file's pages out of the process's resident memory. Their content stays.
func (f *scratchFile) releasePages() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, region := range f.regions {
		releaseRegion(region)
	}
}

// close may be called more than once.
func (f *scratchFile) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, region := range f.regions {
		unmapRegion(region)
	}
	f.regions, f.free = nil, nil
	_ = f.file.Close() // Nothing in it is needed any more.
}
