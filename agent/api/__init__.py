"""The Python API of the built-in machines.

functions   one for each machine, and its async form
options     the keywords that all of them take
call        takes one call of such a function to the runner
awaiting    runs a call in a thread for an event loop, and cancels it
characters  keeps what `npc` has read of a character's files
graphs      the retry graph, for use with no runner

A coroutine may be the first to name one of the functions, which imports their module on the event
loop. So `functions`, `options`, `call` and `awaiting` import nothing slow until they are called.
"""

from agent.api.options import RunOptions as RunOptions
from agent.api.options import settings_of as settings_of
