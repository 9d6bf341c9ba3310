"""The end of an agent run: exporting its answers, having them judged, and saving its plan."""

from collections import Counter

from toolbench.agents.judging import AnswerJudge, judge_answers
from toolbench.agents.plan import AgentPlan, answers_of
from toolbench.agents.tooleval import converted
from toolbench.core.errors import IncompleteError
from toolbench.core.files import write_json
from toolbench.core.store import Run
from toolbench.runner.cached_model import CachedModel
from toolbench.runner.options import RunOptions


def conclude(run: Run, plan: AgentPlan, judge: AnswerJudge | None, options: RunOptions) -> None:
    """Adds the verdicts to `plan`, or why the judge stopped."""
    stem_uses = Counter(method["stem"] for method in plan["methods"])
    for number, method in enumerate(plan["methods"], 1):
        answers = answers_of(run.folder, method, plan["tasks"])

        stem = method["stem"]
        name = stem if stem_uses[stem] == 1 else f"{stem}-{number}"
        export = {task: converted(answer, stem) for task, answer in answers.items()}
        write_json(run.folder / "tooleval" / f"{name}.json", export, indent=None)

        if judge and not plan["stopped"]:
            model = CachedModel.beside(judge.model, run.folder, options)
            try:
                method["verdicts"] = judge_answers(answers, model, judge.repeats)
            except IncompleteError as error:
                plan["stopped"] = f"the judge stopped: {error}"
    run.save_plan(plan)
