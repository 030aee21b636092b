"""Before a plan is frozen: every template fills, and no context or parameter goes unsent."""

from collections.abc import Mapping

from ctxlab.bundles.tokens import at_most
from ctxlab.core.design import Treatment
from ctxlab.delivery.prompt import Message
from ctxlab.errors import InputError, suggest
from ctxlab.experiment.condition import Assignments, Sources
from ctxlab.experiment.file import Experiment
from ctxlab.experiment.messages import check_names, fill_messages, holds, placeholders_in
from ctxlab.experiment.places import at
from ctxlab.progress import say
from ctxlab.readers.driver import MESSAGE_TOKENS


def check_templates(
    experiment: Experiment,
    sources: Sources,
    built: Mapping[str, Assignments],
    treatments: Mapping[str, Treatment],
) -> int:
    """Return the most tokens that any cell's `messages` take. Raises InputError."""
    params = {name for treatment in treatments.values() for name in treatment.params}
    known, settings = {*sources.names, *params}, experiment.settings
    for index, message in enumerate(settings.messages):
        with at(experiment.document.place("messages", index)):
            check_names(message.content, {*known, "context"})
    for spec, place in experiment.readers.values():
        with at(place):
            for source in spec.templates():
                check_names(source, {*known, "context"})
    if settings.messages and experiment.template_names.isdisjoint(sources.names):
        say(
            f"{experiment.document.place('messages')}: no message uses {{{{ prompt }}}}, so the "
            "tasks' prompts are not sent."
        )
    renders = (
        each.bundle and each.bundle.render for own in built.values() for each in own.values()
    )
    if "context" in sources.names & experiment.template_names and not any(renders):
        raise InputError(
            f"{experiment.path}: {{{{ context }}}} is the condition's text, and no condition has "
            'one. For the column "context", use the condition {column: context}.'
        )
    _check_params(experiment)
    _say_placeholders(experiment, built, known)
    longest, bodies = 0, [spec.templates() for spec, _ in experiment.readers.values()]
    for name, (_, place) in experiment.conditions.items():
        given = sources, built[name], treatments[name]
        with at(place):
            for body in filter(None, bodies):
                _fill_all(tuple(Message("", source) for source in body), "body", *given)
            if settings.messages:
                longest = max(longest, _fill_all(settings.messages, "messages", *given))
    return longest


def _check_params(experiment: Experiment) -> None:
    """A parameter that nothing reads would leave two arms the same."""
    if any(spec.RUNS_CODE for spec, _ in experiment.readers.values()):
        return
    for spec, place in experiment.conditions.values():
        for name in spec.params.keys() - experiment.template_names:
            hint = suggest(name, experiment.template_names) if experiment.template_names else ""
            raise InputError(
                f'{place}: no template uses the parameter "{name}", so it would change nothing. '
                + (hint or f'Put {{{{ {name} }}}} in "messages", or remove it.')
            )


def _fill_all(
    templates: tuple[Message, ...], key: str, sources: Sources, built: Assignments, held: Treatment
) -> int:
    """Fill the templates of a key for each task, and return the most tokens that they take."""
    if held.driver != "single":
        raise InputError(f'"{key}" is for one request, and this kind of condition makes its own.')
    longest = 0
    for task in sources.tasks:
        if (bundle := built[task.id].bundle) is None:
            continue
        try:
            messages = fill_messages(templates, task, held, bundle.render)
        except InputError as error:
            raise InputError(f"for task {task.id}, {error}") from None
        if not holds(messages, bundle.render):
            raise InputError(
                f'for task {task.id}, nothing in "{key}" holds the context as it is. Put '
                "{{ context }} there, with no filter that changes it."
            )
        if key == "messages" and not any(text.strip() for _, text in messages):
            raise InputError(f"for task {task.id}, every message is empty. Fill one in.")
        longest = max(longest, sum(at_most(text) + MESSAGE_TOKENS for _, text in messages))
    return longest


def _say_placeholders(
    experiment: Experiment, built: Mapping[str, Assignments], known: set[str]
) -> None:
    """Warn of a `{{ column }}` in a text that is sent as it is."""
    places, settings = experiment.document.place, experiment.settings
    to_messages = 'To have it filled, write it in "messages".'
    texts = [(places("instructions"), settings.instructions, to_messages)]
    texts += [(place, task.prompt, to_messages) for task, place in experiment.tasks]
    for name, (_, place) in experiment.conditions.items():
        renders = {given.bundle.render: None for given in built[name].values() if given.bundle}
        texts += [(place, text, "To have it filled, use {template: FILE}.") for text in renders]
    said = set()
    for place, text, fix in texts:
        if "{{" in text and (found := tuple(placeholders_in(text, known))) and found not in said:
            said.add(found)
            say(f"{place}: {', '.join(found)} will be sent as it is, unfilled. {fix}")
