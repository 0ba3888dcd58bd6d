package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/aftertrace/aftertrace/internal/storage/layout"
)

// fingerprintOutputs returns the fingerprint of each file below a destination, by its path there.
// It leaves out manifests, which hold times.
func fingerprintOutputs(dest string) (map[string]fingerprint, error) {
	outputs := map[string]fingerprint{}
	err := fs.WalkDir(os.DirFS(dest), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == layout.Manifest {
			return err
		}
		var content fingerprint
		err = copyFile(&content, filepath.Join(dest, path))
		outputs[path] = content
		return err
	})
	return outputs, err
}

// A sameOutputs is the claim that two jobs store the same bytes in every run.
type sameOutputs struct{ ours, other *command }

func (c *comparison) claimSameOutputs(ours, other *command) {
	ours.keepsOutputs, other.keepsOutputs = true, true
	c.sameOutputs = append(c.sameOutputs, sameOutputs{ours, other})
}

// check returns an error that names the outputs which differ, if both jobs have run.
func (s sameOutputs) check() error {
	if !s.ours.canRun() || !s.other.canRun() {
		return nil
	}
	want, differing := s.other.outputs[0], map[string]bool{}
	for _, got := range slices.Concat(s.ours.outputs, s.other.outputs) {
		for _, outputs := range []map[string]fingerprint{got, want} {
			for path := range outputs {
				if got[path] != want[path] {
					differing[path] = true
				}
			}
		}
	}
	if len(differing) == 0 {
		return nil
	}
	return fmt.Errorf("%s: its outputs differ from those of %s in %q",
		s.ours.name, s.other.name, slices.Sorted(maps.Keys(differing)))
}

func (s sameOutputs) row() []string {
	names := []string{"outputs", s.ours.name, s.other.name}
	if why := cmp.Or(s.ours.absence(), s.other.absence()); why != "" {
		return append(names, "", "", "", why)
	}
	if s.check() != nil {
		return append(names, "differ", "", "same", "FAILED")
	}
	return append(names, "same", "", "same", "met")
}
