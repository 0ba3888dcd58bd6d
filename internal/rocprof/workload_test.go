package rocprof

import (
	"slices"
	"strings"
	"testing"
)

func TestIsWorkload(t *testing.T) {
	for names, want := range map[string]bool{"sysinfo.csv": true, "log.txt perfmon": true, "log.txt trace.json": false, "pmc_perf.csv": false} {
		if got := IsWorkload(strings.Fields(names)); got != want {
			t.Errorf("%s: got %v", names, got)
		}
	}
}

func TestResultsComeBestFirst(t *testing.T) {
	got := Results(strings.Fields("timestamps.csv sysinfo.csv results_pmc_perf_1.csv.gz roofline.csv results_pmc_perf_0.csv.gz perfmon/pmc_perf_0.csv pmc_perf.csv"))
	if want := strings.Fields("pmc_perf.csv results_pmc_perf_0.csv.gz results_pmc_perf_1.csv.gz timestamps.csv"); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
