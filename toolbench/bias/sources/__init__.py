"""Which tool was picked in each trial, from wherever that was recorded: runs, answer folders, logs and stage files."""
