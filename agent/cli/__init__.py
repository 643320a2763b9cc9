"""The command line. Heavy imports stay inside commands, so that --help is quick."""
