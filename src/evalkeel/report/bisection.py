"""A bisection's finding in words, which the terminal, the comment and the page share."""

from collections.abc import Iterator, Sequence

from evalkeel.analysis.bisection.edits import Edit
from evalkeel.analysis.bisection.finding import Bisection, Cause
from evalkeel.locale import LANGUAGES, Translator
from evalkeel.report.text import dollars, one_line

_WIDTH = 160


def command(base: str, new: str) -> str:
    return f"evalkeel bisect {base} {new}"


def title(found: Bisection | None, language: str) -> str:
    t = Translator("bisect", language)
    return t("title_metric", metric=found.metric) if found and found.metric else t("title")


def offer(language: str) -> str:
    return Translator("bisect", language)("offer")


def summaries(found: Bisection) -> dict[str, str]:
    return {language: " ".join(paragraphs(found, language)) for language in LANGUAGES}


def paragraphs(found: Bisection, language: str) -> list[str]:
    """One for each cause, then one on the rest of the cases and on what was spent."""
    t = Translator("bisect", language)
    parts = [*(_cause(cause, found, t) for cause in found.causes), _remarks(found, t)]
    return [t("space").join(sentences) for sentences in parts]


def described(edit: Edit | Cause, language: str) -> str:
    t = Translator("bisect", language)
    sides = {"base": _quoted(edit.base or "", t), "new": _quoted(edit.new or "", t)}
    where = one_line(edit.where)
    if edit.kind == "model":
        return t("edit_model", **sides)
    if edit.kind == "setting":
        return t(f"setting_{edit.action}", where=where, **sides)
    place = f"place_{edit.kind}"
    if edit.kind == "system" and where:
        place = "place_system_case"
    elif edit.kind in ("example", "tool") and not where:
        place = f"place_all_{edit.kind}"
    return t(f"edit_{edit.action}", place=t(place, where=where), **sides)


def _quoted(text: str, t: Translator) -> str:
    return t("quoted", text=one_line(text, _WIDTH))


def _cause(cause: Cause, found: Bisection, t: Translator) -> Iterator[str]:
    def listed(changes: Sequence[str]) -> str:
        return t("and").join(_quoted(change, t) for change in changes)

    n, total = len(cause.cases), found.still_broken
    low, high = (f"{bound:.0%}" for bound in cause.ci95)
    yield t(
        "explains",
        edit=described(cause, t.language),
        cases=t("cases_all" if total == found.broken else "cases_still", n=total),
        n=n,
        total=total,
        share=f"{cause.explains:.0%}",
        low=low,
        high=high,
    )
    if cause.together_with:
        yield t("together", others=listed(cause.together_with))
    if cause.undo_with and cause.mended_alone < n:
        yield t("undo_with", n=cause.mended_alone, others=listed(cause.undo_with))
    else:
        yield t("mends_removed" if cause.action == "removed" else "mends", n=n)
    if cause.held_out_explained:
        yield t("held_out", n=cause.held_out, explained=cause.held_out_explained)
    else:
        yield t("not_held_out")


def _remarks(found: Bisection, t: Translator) -> Iterator[str]:
    mendable = found.still_broken - found.lasting
    counts = {name: getattr(found, name) for name in ("asked", "broken", "flicker", "lasting")}
    if found.causes:
        if found.asked < found.broken or found.flicker:
            yield t("sampled", **counts)
        explained = {case for cause in found.causes for case in cause.cases}
        rest = {"flicker": found.flicker, "lasting": found.lasting}
        rest["unexplained"] = mendable - len(explained)
        yield from (t(key, n=n) for key, n in rest.items() if n)
        if found.unsteady:
            yield t("unsteady")
        if found.stopped:
            yield t("stopped_early")
    else:
        planned = {"changes": len(found.changes), "max_calls": found.max_calls}
        yield t(f"outcome_{found.outcome}", **counts, **planned)
        if found.lasting and found.outcome != "outside":
            yield t("lasting", n=found.lasting)
    if found.lasting or not found.causes:
        yield from (t(f"beyond_{name}") for name in found.beyond)
    if found.outcome == "dry_run":
        yield t("no_price" if found.max_cost is None else "max_cost", cost=dollars(found.max_cost))
    elif found.calls:
        yield t("spent", changes=len(found.changes), calls=found.calls)
        if found.cost:
            yield t("cost", cost=dollars(found.cost))
