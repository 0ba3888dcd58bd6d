package sniff

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/aftertrace/aftertrace/internal/setting"
	"github.com/aftertrace/aftertrace/internal/unnamed"
)

// mostInMemory is the size up to which a copy needs no scratch file.
const mostInMemory = 8 << 20

// CopyToFile reads the content to its end, and sets File to a copy of what it got, even if that
// ended in an error. The copy is in the folder scratch and has no name, so that nothing is left
// behind however the process ends.
func (c *Content) CopyToFile(scratch string) error {
	start, err := io.ReadAll(io.LimitReader(c.Reader, mostInMemory))
	if err != nil || len(start) < mostInMemory {
		c.File = io.NewSectionReader(bytes.NewReader(start), 0, int64(len(start)))
		return err
	}
	file, err := createUnnamed(cmp.Or(scratch, os.TempDir()))
	if err != nil {
		return setting.ScratchError(scratch, err)
	}
	c.closers = append(c.closers, file)
	size, err := io.Copy(file, io.MultiReader(bytes.NewReader(start), c.Reader))
	c.File = io.NewSectionReader(file, 0, size)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == file.Name() {
		return setting.ScratchError(scratch, failure.Err)
	}
	return err
}

func createUnnamed(folder string) (*os.File, error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	return unnamed.Create(folder)
}
