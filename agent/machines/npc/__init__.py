"""A game character that tells talk from orders."""
