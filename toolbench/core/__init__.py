"""Types, names, files, the run store and statistics: what every benchmark shares."""
