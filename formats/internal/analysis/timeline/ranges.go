package timeline

// LaunchSite returns the thread and the time at which the host asked for the work. It reports
// false if the trace does not say. The operator's thread is preferred, because some profilers
// number the threads of launches differently.
func (l *Timeline) LaunchSite(w Work) (track uint32, time int64, isKnown bool) {
	time, isKnown = l.LaunchTime(w)
	switch {
	case w.Operator != None:
		track = l.Operators.At(w.Operator).Track()
	case w.Launch != None:
		track = l.Launches.At(w.Launch).Track()
	}
	return track, time, isKnown
}

// StepCalendars return the times that the steps own on the host and on the devices. Their lanes
// are ranks, and their values index Steps. Device work has a Step of its own, which says more.
func (l *Timeline) StepCalendars() (host, device Calendar) {
	return Calendar{stretches: l.hostSteps}, Calendar{stretches: l.deviceSteps}
}
