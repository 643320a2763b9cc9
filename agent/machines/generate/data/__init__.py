"""What code makes of the data that a script will read."""
