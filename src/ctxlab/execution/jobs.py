"""From a frozen plan to the job for a cell or a canary. Pure."""

from dataclasses import replace

from ctxlab.bundles.bundle import Bundle
from ctxlab.core.cell import Cell
from ctxlab.core.design import Treatment
from ctxlab.core.task import Task
from ctxlab.delivery.envelope import ECHO_TOKENS, Block, enveloped
from ctxlab.delivery.receipt import telltale
from ctxlab.experiment.plan import Plan
from ctxlab.grading.loading import schema_for
from ctxlab.readers.reader import Job

_SAY_OK = Task(id="canary", prompt="Say OK.")
_SAY_MARKER = Task(id="canary", prompt="What is the marker?")


class Jobs:
    def __init__(self, plan: Plan, plan_digest: str, marker: str) -> None:
        self._plan, self._request, self.marker = plan, plan_digest[:12], marker
        self._tasks = {task.id: task for task in plan.tasks}
        self._blocks = {
            digest: self._envelope(bundle) if plan.settings.envelope else Block(bundle)
            for digest, bundle in plan.bundles.items()
        }
        self._telltales = {d: telltale(b) for d, b in self._blocks.items() if b.bundle.render}
        # A copy that shared its original's seeds would give the same replies, and show no noise.
        copies = enumerate((arm.name for arm in plan.design.arms if arm.copy_of), start=1)
        self._later_seeds = {name: number * plan.design.repeats for number, name in copies}

    def cell(self, cell: Cell) -> Job:
        task = self._tasks[cell.task]
        condition, settings = self._plan.conditions[cell.condition], self._plan.settings
        return Job(
            task,
            self._blocks[condition.bundles[cell.task]],
            settings.instructions,
            settings.placement,
            condition.treatment,
            self._other_arms(cell.task, condition.bundles[cell.task]),
            schema_for(task),
            cell.repeat + self._later_seeds.get(cell.condition, 0),
        )

    def marker_canaries(self) -> tuple[Job, Job]:
        """A call with the marker, then one that must be without it."""
        marked = self._canary(self._envelope(Bundle()), Treatment(), ())
        plain = self._canary(Block(Bundle()), Treatment(), (self.marker,))
        return replace(marked, task=_SAY_MARKER, max_tokens=ECHO_TOKENS), plain

    def bundle_canaries(self) -> dict[str, Job]:
        """Each condition's largest bundle. Conditions that share theirs share the canary."""
        canaries: dict[tuple[str, str], tuple[str, Job]] = {}
        for name, condition in self._plan.conditions.items():
            if not condition.bundles:
                continue
            task, digest = max(condition.bundles.items(), key=lambda at: self._plan.tokens[at[1]])
            block = self._envelope(self._plan.bundles[digest])
            job = self._canary(block, condition.treatment, self._other_arms(task, digest))
            canaries.setdefault((digest, condition.treatment.label), (name, job))
        return dict(canaries.values())

    def _canary(self, block: Block, treatment: Treatment, foreign: tuple[str, ...]) -> Job:
        fixed = self._plan.settings.instructions, self._plan.settings.placement
        return Job(_SAY_OK, block, *fixed, treatment, foreign, max_tokens=1)

    def _envelope(self, bundle: Bundle) -> Block:
        tokens = self._plan.tokens.get(bundle.digest, 0)
        return enveloped(bundle, request=self._request, tokens=tokens, marker=self.marker)

    def _other_arms(self, task: str, own: str) -> tuple[str, ...]:
        digests = {condition.bundles.get(task, own) for condition in self._plan.conditions.values()}
        return tuple(self._telltales[d] for d in sorted(digests - {own}) if d in self._telltales)
