"""Runs model-written code. `selection` has the Sandbox, and `execute` takes one job to its end.

Before the job  scratch (its folder), interpreter (its Python), backends and seccomp (its limits)
In the job      launcher starts and confines it; observer notes what it does
Beside the job  watchdog enforces the caps; file_calls changes modes and times for it
On a view       viewing chooses how to build it; supervisor serves its stand-ins
"""
