"""The command line: each module defines one command's flags and calls the library."""
