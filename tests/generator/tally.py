"""Add up outcomes, and say whether they are good enough."""

from collections import Counter

from tests.generator.trials import CALLED_SLOW, MISSED, NOT_TOLD

SHARE_TO_END = 0.98
SHARE_NOT_TOLD, SHARE_CALLED_SLOW = 0.05, 0.002
SHARE_REPORTED_SOON = 0.8
INGREDIENTS_SHOWN = 15


class Tally:
    def __init__(self, outcomes):
        self.outcomes = list(outcomes)
        self.sections = {}
        for each in self.outcomes:
            title = "hung, open or parked" if each.recipe.may_go_unreported else each.recipe.truth
            self.sections.setdefault(title, []).append(each)

    @property
    def passed(self):
        """Whether the only failures are a few jobs that were reported but not ended, or misjudged as to slowness."""
        failures = Counter(each.failure for each in _failed(self.outcomes))
        truths = Counter(each.recipe.truth for each in self.outcomes)
        to_end = sum(each.recipe.must_be_ended for each in self.outcomes)
        allowed = {
            MISSED: to_end - SHARE_TO_END * to_end,
            NOT_TOLD: SHARE_NOT_TOLD * truths["slowed"],
            CALLED_SLOW: SHARE_CALLED_SLOW * truths["healthy"],
        }
        return all(count <= allowed.get(failure, 0) for failure, count in failures.items())

    def __str__(self):
        rows = [f"{'':26}{'jobs':>7}{'ended':>16}{'reported':>16}{'failed':>16}"]
        failures = []
        for title, outcomes in sorted(self.sections.items()):
            rows.append(_row(title, outcomes))
            for group in sorted({group for each in outcomes for group in each.recipe.groups}):
                rows.append(_row(f"  {group}", [each for each in outcomes if group in each.recipe.groups]))
            failures += _by_ingredient(title, outcomes)
        return "\n".join(failures + rows + self._promptness())

    def _promptness(self):
        """On a crowded machine a healthy job can finish before it is judged, and so pass for no reason."""
        reported = [each for each in self.outcomes if each.recipe.truth in ("hung", "faulty") and each.verdicts]
        soon = sum(each.reported_soon for each in reported)
        lines = []
        if reported:
            lines.append(f"Of {len(reported)} reported hangs, {soon} were reported within a healthy job's wait.")
        if soon < SHARE_REPORTED_SOON * len(reported):
            lines.append("So healthy jobs may have finished before they were judged. Lower --jobs, or raise --quiet.")
        return lines


def _failed(outcomes):
    return [each for each in outcomes if each.failure]


def _row(title, outcomes):
    ended, reported = sum(each.ended for each in outcomes), sum(bool(each.verdicts) for each in outcomes)
    shares = [f"{count} ({count / len(outcomes):.1%})" for count in (ended, reported, len(_failed(outcomes)))]
    return f"{title:26}{len(outcomes):7}" + "".join(f"{share:>16}" for share in shares)


def _by_ingredient(kind, outcomes):
    """List the ingredients that failed most often for how often they were used."""

    def count(among):
        return Counter(str(part) for each in among for part in each.recipe.ingredients)

    used, failed = count(outcomes), count(_failed(outcomes))
    # Two more uses keep an ingredient that failed its only job from heading the list.
    worst = sorted(failed, key=lambda name: -failed[name] / (used[name] + 2))[:INGREDIENTS_SHOWN]
    lines = [f"  {name:50} {failed[name]} of {used[name]}" for name in worst]
    return [f"Failures of {kind} jobs, by ingredient:", *lines] if lines else []
