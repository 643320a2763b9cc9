"""PDF. `pages` reads each one's `words`, `columns` orders them, and `rows` makes lines of them."""
