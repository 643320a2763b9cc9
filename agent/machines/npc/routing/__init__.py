"""Tells talk from orders with no model: classifier.py weighs features.py by weights.json."""
