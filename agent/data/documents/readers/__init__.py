"""One reader for each kind of document.

`part` is what they share: a reader's `read` takes a Part, and gives its text and the parts inside
it. `kinds` picks the reader, `decoding` turns bytes into text, and `process` runs the readers that
rest on compiled code in a process of their own.
"""
