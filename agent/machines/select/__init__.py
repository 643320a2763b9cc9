"""Finds a CSS selector from example texts, or every record of a page from one example record.

machine.py lets code propose a selector, and then the model if that fails. Both go through the
workflow in graph.py, whose functions are in nodes.py and whose Search is in state.py.

    page.py, marks.py, patterns.py    a page, the names on an element, and a selector as data
    locating.py, examples.py          where the texts are, and which of those elements are meant
    kinds.py, exclusion.py            the strictest pattern for them, narrowed to leave others out
    validation.py, warnings.py        the check on a selector, and what it cannot prove
    rules.py, reading.py              a rule, and applying one
    records.py                        learning the rule for `--field`
    captions.py, anchoring.py         headings and labels, and finding a value by them
    departures.py, seen_values.py     what a rule remembers, and the pages that it then fails
"""
