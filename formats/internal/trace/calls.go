package trace

import (
	"regexp"
	"strings"
)

// A CallKind says what a call into a device's runtime or driver does.
type CallKind uint8

// The kinds of call.
const (
	OtherCall CallKind = iota
	KernelLaunch
	GraphLaunch
	CopyCall
	MemsetCall
	BeginCapture
	EndCapture
	DeviceSync // waits for all streams of one device
	StreamSync // waits for one stream or context, which the trace does not name
)

// CallKinds returns the kind of call that each of Names would be, as the name of a Launch.
func (t *Trace) CallKinds() []CallKind {
	kinds := make([]CallKind, len(t.Names))
	for i, name := range t.Names {
		kinds[i] = callKindOf(name)
	}
	return kinds
}

var launchesKernel = regexp.MustCompile(`Launch(Cooperative)?Kernel|ModuleLaunch|EnqueueKernelLaunch`)

// callKindOf knows the functions of CUDA, HIP and Intel's runtime, such as cudaStreamBeginCapture,
// hipExtModuleLaunchKernel and cuMemsetD8Async.
func callKindOf(name string) CallKind {
	has := func(word string) bool { return strings.Contains(name, word) }
	switch {
	case strings.HasPrefix(name, "ze"): // Intel's driver repeats the calls of its runtime.
		return OtherCall
	case has("BeginCapture"):
		return BeginCapture
	case has("EndCapture"):
		return EndCapture
	case has("GraphLaunch"):
		return GraphLaunch
	case has("Graph"): // It only edits a graph, as cudaGraphAddMemcpyNode does.
		return OtherCall
	case has("Launch") && launchesKernel.MatchString(name):
		return KernelLaunch
	case has("Memcpy"):
		return CopyCall
	case has("Memset"):
		return MemsetCall
	case has("DeviceSynchronize"):
		return DeviceSync
	case has("StreamSynchronize"), has("CtxSynchronize"):
		return StreamSync
	}
	return OtherCall
}
