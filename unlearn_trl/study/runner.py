"""Runs a study: each model's grid, then its variants, then the analyses, tables and figures."""

from contextlib import nullcontext

from ..errors import naming
from ..models.loading import identity, load_tokenizer
from ..run.updating import check_methods
from ..terminal import is_main
from . import accuracies, figures, ratings
from .corpora import Lookups
from .folder import StudyFolder
from .overlaps import overlaps
from .plan import Plan
from .splits import crossed, divide, read_pooled
from .tables import Table
from .trial import Trial


def _trials(plan: Plan, folder: StudyFolder) -> tuple[list[Trial], dict[tuple[str, str], Lookups]]:
    """Everything is read, and every name checked, before a model does any work."""
    for name in filter(None, (plan.rubric.judge, *(by.model for by in plan.paraphrasers.values()))):
        identity(name)
    ratings.read_sheets(folder)
    trials, lookups, questions = [], {}, {}
    for model in plan.models:
        divided = {}
        for data in plan.data:
            settings = plan.settings(model, data, {})
            with naming(f"{model} on {data}"):
                if data not in questions:
                    questions[data] = read_pooled(plan.sources[data], settings)
                if model in plan.corpora:
                    lookups[model, data] = Lookups(folder, plan.corpora[model], str(settings.model), questions[data])
                known = lookups[model, data].known(questions[data]) if plan.split == "corpus" else None
                divided[data] = divide(questions[data], known, settings, plan.split == "ordered", plan.dev_questions)
        tokenizer = load_tokenizer(str(settings.model))
        trials += [Trial(plan, model, data, splits, tokenizer) for data, splits in crossed(divided).items()]
    for trial in trials:
        with naming(str(trial)):
            for variant in {v.options.get("method"): v for v in trial.variants()}.values():
                check_methods(trial.run(variant))
    return trials, lookups


def _write(folder: StudyFolder, tables: list[Table]) -> None:
    for table in tables:
        for suffix, text in (("md", table.markdown()), ("csv", table.csv()), ("tex", table.latex())):
            if table.rows:
                folder.write_text(f"tables/{table.name}.{suffix}", [text])
            else:  # from an earlier version of the study
                (folder.path / "tables" / f"{table.name}.{suffix}").unlink(missing_ok=True)
    folder.write_text("tables.md", ["\n".join(table.markdown() for table in tables if table.rows)])


def conduct(plan: Plan) -> str:
    """Do the work that the folder lacks, and return the main table as Markdown."""
    folder = StudyFolder(plan.output_dir)
    with folder.locked() if is_main() else nullcontext():
        if is_main() and not folder.record():
            folder.write("study.json", {"format_version": folder.version})
        trials, lookups = _trials(plan, folder)
        for model in plan.models:
            own = [trial for trial in trials if trial.model == model]
            tuned = [trial for trial in own if trial.data in plan.tuned]
            for trial in tuned:
                trial.complete(plan.points)
            chosen = accuracies.best_point(tuned).options if tuned else {}
            for trial in own:
                trial.chosen = chosen
                trial.complete(trial.variants())
        trials.sort(key=lambda trial: list(plan.data).index(trial.data))
        main = accuracies.comparison(trials, "method", "table1", "Table 1. Accuracy", "Method")
        searches = accuracies.comparison(trials, "search", "searches", "Ways to find beliefs", "Search")
        top = accuracies.comparison(trials, "top", "top", "The number of beliefs", "Beliefs")
        tables = [
            main,
            overlaps(folder, trials, lookups),
            ratings.ratings(folder, trials),
            accuracies.comparison(trials, "attribution", "table4", "Table 4. Attribution methods", "Method"),
            ratings.criteria(),
            accuracies.cross(trials),
            ratings.example(trials),
            searches,
            top,
            accuracies.grid(trials),
        ]
        if is_main():
            _write(folder, tables)
            for table in (searches, top):
                figures.draw(table, folder.path / "figures", joined=table is top)
            runs = [{"model": t.model, "data": t.data, "chosen": t.chosen} for t in trials]
            folder.write("study.json", {"format_version": folder.version, "seeds": plan.seeds, "runs": runs})
    return main.markdown()
