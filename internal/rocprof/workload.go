package rocprof

import (
	"regexp"
	"slices"
)

// IsWorkload reports whether a folder with these entries is a workload of ROCm Compute Profiler.
func IsWorkload(names []string) bool {
	return slices.Contains(names, "sysinfo.csv") || slices.Contains(names, "perfmon") && slices.Contains(names, "log.txt")
}

var resultNames = []*regexp.Regexp{
	regexp.MustCompile(`^pmc_perf\.csv(\.gz|\.zst)?$`),
	regexp.MustCompile(`^(results_)?pmc_perf_.*\.csv(\.gz|\.zst)?$`),
	regexp.MustCompile(`^(results_.*|timestamps)\.csv(\.gz|\.zst)?$`),
}

// Results returns the files of a workload that list dispatches, the best first.
// Every pass runs the program again, so only one of them may be counted.
func Results(names []string) (results []string) {
	names = slices.Sorted(slices.Values(names))
	for _, pattern := range resultNames {
		for _, name := range names {
			if pattern.MatchString(name) && !slices.Contains(results, name) {
				results = append(results, name)
			}
		}
	}
	return results
}
