"""What goes in and out: requests, answers, events, edits, manifests and errors."""
