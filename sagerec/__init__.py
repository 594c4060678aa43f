"""Graph recommenders, trained from an interaction log and served over HTTP."""
