"""One folder for each machine. registry.py lists them."""
