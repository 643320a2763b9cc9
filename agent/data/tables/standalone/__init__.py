"""Functions that agentsm runs, and that it also copies into saved scripts, so that both agree.

They import nothing else of agentsm, and raise ValueError with a line that is fit to show.
"""
