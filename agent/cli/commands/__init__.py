"""One module for each command. Its docstring is its help: a description, and two examples."""
