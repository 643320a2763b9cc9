"""Requirements in, a script that was really run out."""
