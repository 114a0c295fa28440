"""Background work. Each job finds what it has to do in the log, so a restart loses nothing."""
