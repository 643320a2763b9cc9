"""For --schema: the text of a document, and the schema in its two forms."""
