"""One run, from reading to a published version, and the schedule that repeats it."""
