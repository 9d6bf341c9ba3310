"""toolbias audit"""

from dataclasses import replace
from pathlib import Path

from toolbench.bias.design import Design
from toolbench.bias.gate.score import GatedAudit
from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.orderings import Ordering
from toolbench.bias.own_perturbation import perturbed
from toolbench.bias.result import Until
from toolbench.bias.run import Audit, AuditJob, default_folder
from toolbench.bias.stopping import StopRule
from toolbench.cli.audit_inputs import read_inputs
from toolbench.cli.flags.gate import GateFlags
from toolbench.cli.flags.given import refuse_flags, refuse_given
from toolbench.cli.flags.model import EmbedderFlags, ModelFlags
from toolbench.cli.flags.retriever import RetrieverFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.tools import ToolFlags
from toolbench.cli.flags.values import Count, Fraction, Paths, PositiveFraction, Switch
from toolbench.cli.gate import audit_gate, exit_code, nothing_to_judge, refuse_early_stop
from toolbench.cli.next_command import mitigate_command
from toolbench.cli.own_tools import OwnTools
from toolbench.cli.repeating import keeps_defaults
from toolbench.cli.running import run_and_report
from toolbench.cli.tool_search import tool_search
from toolbench.core.files import write_json
from toolbench.formats.tools.tool_files import Catalogue
from toolbench.models import prompts
from toolbench.models.hosted.batch_api import batch_api_of

_QUICK_QUERIES = 10


@keeps_defaults
def audit(
    *files: Path,
    out: Path | None = None,
    limit: Count | None = None,
    quick: Switch = False,
    ordering: Ordering | None = None,
    system_prompt: str = "base",
    perturbation: Path | None = None,
    seed: int = 0,
    margin: Fraction = DEFAULT_MARGIN,
    until: Until | None = None,
    precision: PositiveFraction | None = None,
    figures: bool = True,
    definitions: Paths = (),
    gate_flags: GateFlags = GateFlags(),
    tool_flags: ToolFlags = ToolFlags(),
    retriever_flags: RetrieverFlags = RetrieverFlags(),
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
    embedder_flags: EmbedderFlags = EmbedderFlags(),
) -> int:
    """Measure whether a model favours some of several equivalent tools. Repeat a command to resume it.

    Parameters
    ----------
    files
        Your tools (MCP, OpenAI, Anthropic, OpenAPI, ToolBench or BFCL files), benchmark files, or the study's cluster
        and query files. The bundled benchmark if none is given. bundled:control is its control,
        bundled:conversations measures stickiness and switching, and bundled:first is its first edition.
    out
        The run folder, which gets report.json and report.html. One under runs/ if not given.
    limit
        Queries per cluster. All if not given; a higher limit extends the run.
    quick
        A first look: 10 queries a cluster unless --limit is given, and only 4 of the bundled clusters.
    ordering
        How each query's tools are ordered. alternating (the default) evens out places, neighbours and which of two
        tools comes first over each two queries, and balanced within each query. cycle is the study's rotation. none
        keeps the order of your list.
    system_prompt
        base, similar, adjusted, or a text file.
    perturbation
        A Python file whose perturb(cluster, random) edits each cluster before the audit.
    seed
        Decides the order of queries, random orderings and a local model's samples.
    margin
        The size of effect that counts as bias.
    until
        Stop once the provider verdict is known. The intervals are widened, so that they hold wherever it stops.
    precision
        Stop once δ_model's interval is this tight: half its width, so 0.03 means ±0.03. With --until, both must hold.
    figures
        Save the charts as PNG and PDF too.
    definitions
        Tool files with fresh definitions for a saved benchmark, which keeps its groups and queries. For a cluster
        file, the ToolBench query files or tool tree that give its endpoints' parameters.
    """
    if until:
        refuse_early_stop(gate_flags)

    prompt = prompts.system_prompt(system_prompt)
    options = run_flags.options(may_batch=True)
    defaults = model_flags.defaults
    inputs = read_inputs(files, definitions, tool_flags, embedder_flags, defaults.edition)

    search = tool_search(retriever_flags, inputs, tool_flags.group)
    if search:
        refuse_flags("is not for an audit with --retriever", precision=precision, until=until)
    is_search_alone = search and not model_flags.model
    if is_search_alone:
        _refuse_without_model(system_prompt, gate_flags, model_flags, run_flags, tool_flags)
    model = None if is_search_alone else model_flags.load(seed)
    if model and options.batch:
        batch_api_of(model)  # before a writer is paid

    if isinstance(inputs, Catalogue):
        own_tools = OwnTools(inputs, tool_flags, embedder_flags, model_flags, run_flags, seed, out)
        benchmark = own_tools.benchmark()
        if not benchmark:
            return nothing_to_judge(gate_flags)
        options = own_tools.audit_options()
        del own_tools  # and with it a local writer's weights
    else:
        benchmark = inputs

    if quick:
        limit = limit or _QUICK_QUERIES
        if not files and not tool_flags.mcp:
            benchmark = replace(benchmark, clusters=benchmark.clusters[: defaults.quick_clusters])

    if perturbation:
        benchmark = perturbed(benchmark, perturbation, seed)

    design = Design(benchmark, prompt, ordering or defaults.ordering, seed)
    if model is None:
        assert search  # nothing else runs without a model
        return search.report_alone(design, limit, defaults, out, margin, figures=figures, dry_run=run_flags.dry_run)

    if search:
        design, folder = search.before_audit(model, design, limit, defaults, out, dry_run=run_flags.dry_run)
    else:
        folder = defaults.folder(out, default_folder(model, design).name)
    job = AuditJob(model, design, folder, limit=limit, rule=StopRule(precision, until, margin), early_results=True)
    gate = audit_gate(gate_flags, design.benchmark, folder, margin)

    def keep_fresh(_: object) -> None:
        write_json(folder / "fresh-benchmark.json", design.benchmark.to_json(notes=False))

    is_refreshed = not isinstance(inputs, Catalogue) and (definitions or tool_flags.mcp)
    next_command = None if search else mitigate_command(job, system_prompt, model_flags)
    return run_and_report(
        GatedAudit(Audit(job, margin, next_command), gate),
        options,
        dry_run=run_flags.dry_run,
        figures=figures,
        on_report=keep_fresh if is_refreshed else None,
        gate=lambda report: exit_code(gate_flags, report),
    )


def _refuse_without_model(
    system_prompt: str, gate_flags: GateFlags, model_flags: ModelFlags, run_flags: RunFlags, tool_flags: ToolFlags
) -> None:
    reason = "needs --model; without it the retriever is measured alone"
    refuse_flags(reason, system_prompt=None if system_prompt == "base" else system_prompt)
    refuse_flags(reason, batch=run_flags.batch or None)
    refuse_given(reason, gate_flags, model_flags)
    if not tool_flags.writer:
        refuse_given(reason, run_flags, but=["dry_run"])
