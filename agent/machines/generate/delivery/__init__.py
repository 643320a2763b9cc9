"""The guards that go into the chosen script, and the report on it."""
