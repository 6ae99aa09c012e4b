package ledger

// IsRunning says whether Run has been called.
func IsRunning(l *Ledger) bool { return l.running.Load() }
