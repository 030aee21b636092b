"""The task's turns one by one, compacted as its condition says, and then its prompt."""

from ctxlab.bundles.tokens import at_most
from ctxlab.core.conversation import Policy, parse_turns
from ctxlab.core.design import Treatment
from ctxlab.core.outcome import Outcome
from ctxlab.core.task import Task
from ctxlab.core.transcript import Turn
from ctxlab.delivery.prompt import Prompt
from ctxlab.readers.history import PROGRESS_CHARACTERS, PROGRESS_TURNS, History
from ctxlab.readers.reader import Ask, Job
from ctxlab.text import fold

TURN_TOKENS = 24
"""Room for a chat template's marks around a request and its reply."""


async def drive(job: Job, ask: Ask) -> Outcome:
    policy = Policy.model_validate(job.treatment.settings)
    *earlier, last = _requests(job.task, policy)
    history = History(job.prompt(""), job.placement == "system", policy)
    compactions = cut_replies = cut_summaries = 0
    turns: list[Turn] = []
    for request in earlier:
        reply = await ask(history.turn(request))
        turns += Turn("user", request), reply.turn
        cut_replies += reply.finish == "length"
        history = history.after(request, reply.text)
        compactions += history.due
        if history.due and policy.compact == "summary":
            summary = await ask(history.summary_request(), "summary")
            cut_summaries += summary.finish == "length"
            history = history.summarised(summary.text)
        elif history.due:
            history = history.slid()
    prompt = history.last_turn(last)
    reply = await ask(prompt)
    facts = {
        "turns": len(earlier) + 1,
        "compactions": compactions,
        "cut_replies": cut_replies,
        "cut_summaries": cut_summaries,
    }
    transcript = (*turns, Turn("user", last), reply.turn)
    facts |= _rule(job, earlier, prompt)
    return Outcome(reply.text, reply.finish == "length", facts, transcript)


def room(task: Task, treatment: Treatment, max_tokens: int) -> int:
    policy = Policy.model_validate(treatment.settings)
    reminder = at_most(policy.reminder) if isinstance(policy.reminder, str) else 0
    requests = [at_most(text) + reminder + TURN_TOKENS for text in _requests(task, policy)]
    held = _held(len(requests), policy)
    tokens = sum(sorted(requests)[-held:]) + (held - 1) * (policy.reply_tokens or max_tokens)
    if policy.compact == "summary":
        tokens += max_tokens + at_most(policy.summary_prompt) + TURN_TOKENS
    return tokens + policy.progress * PROGRESS_TURNS * (2 * PROGRESS_CHARACTERS + TURN_TOKENS)


def copies(task: Task, treatment: Treatment) -> int:
    policy = Policy.model_validate(treatment.settings)
    if policy.reminder is True:
        return 1 + _held(len(_requests(task, policy)), policy)
    return 1 + policy.reread


def _held(requests: int, policy: Policy) -> int:
    """The most requests in one call. A summary is asked for after one turn more than `keep`."""
    return requests if policy.compact == "none" else min(requests, policy.keep + 2)


def _requests(task: Task, policy: Policy) -> tuple[str, ...]:
    requests = (*parse_turns(task.columns[policy.turns]), task.prompt)
    return ("\n".join(requests),) if policy.whole else requests


def _rule(job: Job, earlier: list[str], prompt: Prompt) -> dict[str, bool]:
    """`prompt` has passed its receipt, so each of its messages is known to have arrived whole."""
    if not (rule := fold(job.task.columns.get("rule", ""))):
        return {}
    given = (job.instructions, job.block.text, *earlier, prompt.messages[-1].content)
    return {
        "rule_given": any(rule in fold(text) for text in given),
        "rule_present": any(rule in fold(message.content) for message in prompt.messages),
    }
