"""One folder per machine, and the steps that machines share."""
