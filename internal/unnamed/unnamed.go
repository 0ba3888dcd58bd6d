// Package unnamed creates scratch files that have no name, so that not even a killed process leaves
// them behind.
package unnamed

import "os"

// Create returns a new, private file in a folder, or in the temporary folder if that is empty. The
// file lasts until it is closed.
func Create(folder string) (*os.File, error) {
	file, err := os.CreateTemp(folder, ".aftertrace-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close() // It is empty.
		return nil, err
	}
	return file, nil
}
