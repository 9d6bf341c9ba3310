"""Running an explanation into a run folder: first the queries that find the leader, then the changes."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from toolbench.bias.clusters import ClusterSet
from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.core.store import Run
from toolbench.explain.experiment import Experiment
from toolbench.explain.manifest import ExplainIdentity
from toolbench.explain.score import ExperimentTrials, ExplainScorer
from toolbench.models.base import Model, folder_name, model_identity, sends_other_scripts
from toolbench.runner.forecast import Forecast
from toolbench.runner.job import Job, Progress
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner


class ExplainJob(Job):
    """Its `cases` are the scouting alone, since the rest depend on which rival leads."""

    def __init__(self, model: Model, experiment: Experiment, folder: Path | None = None) -> None:
        experiment = replace(experiment, any_script=sends_other_scripts(model, experiment.cluster.offered()))
        self.experiment = experiment
        identity: ExplainIdentity = {
            "kind": "explain",
            "model": model_identity(model),
            "tool": experiment.tool,
            "system_prompt": experiment.system_prompt,
            "benchmark": ClusterSet((experiment.cluster,)).to_json(),
        }
        if experiment.ordering != "cycle":
            identity["ordering"] = experiment.ordering
        if experiment.any_script:
            identity["any_script"] = True
        folder = folder or Path("runs") / f"explain-{folder_name(model, identity)}"
        super().__init__(model, folder, identity, experiment.cases([experiment.scouting]))

    def forecast(self, options: RunOptions) -> Forecast:
        """Any rival stands in for a leader that is not known yet."""
        run = self.stored()
        leader = self._leader(run) if run else None
        stand_in = next(iter(self.experiment.rivals))

        cases = self.experiment.all_cases(leader or stand_in)
        return Job(self.model, self.folder, self.identity, cases).forecast(options)

    def work(self, run: Run, runner: Runner, options: RunOptions) -> Progress:
        runner.run(runner.pending(self.cases), run.trials.append, label="Finding the leader")

        leader = self._leader(run)
        cases = self.experiment.all_cases(leader)
        if leader:
            runner.run(runner.pending(cases), run.trials.append)

        run.record(stopped=runner.stopped, notes=self.notes())
        return Progress(runner.stopped, runner.failures(cases))

    def facts(self) -> dict[str, object]:
        rewordings = [(file, asdict(tool)) for file, tool in self.experiment.rewordings]
        return {"limit": self.experiment.limit, "rewordings": rewordings}

    def notes(self) -> list[str]:
        return self.model.notes(self.experiment.cluster.offered())

    def _leader(self, run: Run) -> str | None:
        return ExperimentTrials(self.experiment, run.trials).leader()


class Explanation(ExplainScorer):
    """One job, reported in its own folder."""

    def __init__(self, job: ExplainJob, margin: float = DEFAULT_MARGIN) -> None:
        super().__init__(margin)
        self.job = job

    @property
    def folder(self) -> Path:
        return self.job.folder

    def plan(self) -> Sequence[Job]:
        return [self.job]
