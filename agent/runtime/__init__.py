"""Runs a machine. `runner` hands it a model, a sandbox and a budget, and records the run.

settings  loads them, and stores those of a run
prompts   renders the templates
resuming  turns a stored run back into a request
answers   locks a run for an answer, or says who was first
cases     a served workflow's runs; case_worker goes on with those that are due
saves     takes a character's session out of the store, and puts one back
probe     tries what a model supports, for `agentsm doctor`
"""
