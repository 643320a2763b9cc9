"""Ends a run whose scripts the sandbox denies the network or a screen."""

from agent.core.context import Context
from agent.machines.generate.ranking import Ranking
from agent.machines.generate.state import GenerateState, has_checks
from agent.machines.generate.trials import NEEDS, Trial


def mostly_refused(trials: list[Trial]) -> list[Trial]:
    """Where half of the scripts were refused, those that ran are likely dodging the job."""
    refused = [trial for trial in trials if trial.refused]
    return refused if 2 * len(refused) >= sum(bool(trial.source) for trial in trials) else []


def out_of_reach(ranking: Ranking, state: GenerateState, context: Context) -> str | None:
    """Why more attempts are of no use."""
    refused = mostly_refused(ranking.tried)
    if not refused or not (need := refused[0].refused):
        return None
    ways = ["--allow-network to let it out"] * (need == "network")
    if has_checks(state):
        if len(refused) < sum(bool(trial.source) for trial in ranking.tried):
            return None
        ways.append("a --test that fakes it")
    elif context.require == "reviewed":
        return None
    else:
        ways.append("--require reviewed to accept a model's reading")
    return (
        f"the script needs {NEEDS[need]}, so the sandbox cannot check it; use {', or '.join(ways)}"
    )
