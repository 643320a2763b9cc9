"""What generate and verify share: the user's checks on a script, and what its sandbox is given."""
