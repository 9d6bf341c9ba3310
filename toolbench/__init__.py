"""The library behind the `toolbias` command. docs/reference.md lists its public names."""
