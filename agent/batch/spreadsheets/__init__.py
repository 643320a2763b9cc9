"""Results as a spreadsheet: `rows` lays them out, and `writing` makes CSV or xlsx of that."""
