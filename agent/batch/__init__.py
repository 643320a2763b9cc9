"""Many runs from one file: in this process, or on workers."""
