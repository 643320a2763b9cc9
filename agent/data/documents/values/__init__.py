"""The numbers, dates and words of a text, each with its place. Look values up in `Values`."""

from agent.data.documents.values.index import Values
from agent.data.documents.values.places import Date, Number, Place

__all__ = ["Date", "Number", "Place", "Values"]
