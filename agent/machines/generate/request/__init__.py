"""What is settled about a request before any script is written."""
