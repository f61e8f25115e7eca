"""The lists, captions and settings of a batch's report.html."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from plantseg.batch.flags import reasons
from plantseg.batch.options import MOSAICS
from plantseg.batch.plan import Plan
from plantseg.batch.summary import Summary
from plantseg.reports.gallery import Card
from plantseg.reports.page import NameList, in_use
from plantseg.store.verdicts import REJECTED
from plantseg.tasks import all_tasks

LEFT_OUT = "This result was rejected in review, and is in no mean, heat map or spray map."


def name_lists(
    plan: Plan, summary: Summary, flagged_plots: Mapping[str, Sequence[str]]
) -> dict[str, list[NameList]]:
    """By heading. Under each, the rarest flag comes first, or a common one would bury it."""
    words = reasons(plan.task)
    advice = {flag: text for own in plan.asked for flag, text in own.advice.items()}

    def by_flag(flagged: Mapping[str, Collection[str]]) -> list[NameList]:
        order = sorted(flagged, key=lambda flag: (len(flagged[flag]), flag))
        return [NameList(x, words.get(x, ""), list(flagged[x]), advice.get(x, "")) for x in order]

    rejected = NameList(REJECTED, LEFT_OUT, sorted(summary.rejected))
    return {
        "Rejected images": [rejected] if summary.rejected else [],
        "Flagged images": by_flag({flag: sorted(own) for flag, own in summary.flags.items()}),
        "Flagged plots": by_flag(flagged_plots),
    }


def with_doubts(plan: Plan, summary: Summary, cards: Sequence[Card]) -> list[Card]:
    """Say under each image's picture why it is flagged, and whether it was rejected."""
    words = reasons(plan.task)

    def doubts(image: str) -> list[str]:
        flags = sorted(flag for flag, images in summary.flags.items() if image in images)
        return [LEFT_OUT] * (image in summary.rejected) + [words.get(x, x) for x in flags]

    return [replace(card, doubts=doubts(card.title)) for card in cards]


def applied_settings(plan: Plan, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of report.json's that bear on this task and these inputs."""
    request, task, fields = plan.request, plan.task, type(plan.request).model_fields
    declared = {own for other in all_tasks() for own in other.options(request.command)}
    unused = declared - set(task.options(request.command))
    if task.mosaics and not plan.outputs.mosaics:
        unused.add(task.mosaics.options)
    idle = {name for options in unused for name in options.model_fields}

    def applies(name: str) -> bool:
        if name not in fields:
            return True
        lacks_mosaic = request.about(name).group == MOSAICS and not plan.outputs.mosaics
        return not (name in idle or request.lacks_need(name) or lacks_mosaic)

    turned_off = {
        name: False for name, value in request if value is False and fields[name].default is True
    }
    return {name: x for name, x in (in_use(settings) | turned_off).items() if applies(name)}
