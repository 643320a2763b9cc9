"""What several machines use: reading files, and sampling and fixing programs."""
