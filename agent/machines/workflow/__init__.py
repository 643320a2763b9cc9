"""Machines whose state decides which functions the model may call.

workflow.py holds a user's machine and where its run stands. A program drives it a step at a time
through agent.py and stepping.py. `agentsm run` loads it (loading.py) and takes it to its end
(machine.py), and so does the worker of a served case.

    graph.py, state.py          the loop: choose_call (choosing.py), then make_call (calling.py)
    gate.py, transition.py      the only way to a user's function, and its arguments
    conversation.py, data.py    the messages, and the model of `with_data`
    guards.py                   @needs_approval and @once
    dependencies.py             the objects that transitions get by type
    pausing.py, repeating.py    the questions for a person, and whether a @once call is a repeat
    answering.py, waiting.py    whether an answer counts, and wait_for_person, which acts on it
    variables.py, reach.py      variables that a run has lost by going on in another process
    awaiting.py, drawing.py     async transitions, and `agentsm graph`
"""
