"""Execute, verify, correct."""
