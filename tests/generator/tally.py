"""Add up outcomes, and say whether they are good enough."""

from collections import Counter

SHARE_TO_END = 0.95
INGREDIENTS_SHOWN = 15


class Tally:
    def __init__(self, outcomes):
        self.outcomes = list(outcomes)
        self.bare = any(each.bare for each in self.outcomes)
        self.healthy = [each for each in self.outcomes if not each.hung]
        twins = [each for each in self.outcomes if each.hung]
        self.open = [each for each in twins if each.recipe.open_to_outside and not self.bare]
        self.hung = [each for each in twins if self.bare or not each.recipe.open_to_outside]

    @property
    def passed(self):
        if self.bare:
            return not _failed(self.outcomes)
        # A twin may be missed, but one that woke or died was harmed, or was never hung.
        untrue = [each for each in _failed(self.hung + self.open) if each.status is not None or not each.waited]
        return (
            not _failed(self.healthy)
            and not untrue
            and sum(each.ended for each in self.hung) >= SHARE_TO_END * len(self.hung)
            and all(each.verdicts for each in self.hung)
        )

    def __str__(self):
        lines = self._bare_counts() if self.bare else self._watched_counts()
        lines += _by_ingredient("healthy", self.healthy) + _by_ingredient("hung", self.hung)
        return "\n".join(lines)

    def _bare_counts(self):
        return [
            f"healthy that finished     {_share([not each.failure for each in self.healthy])}",
            f"hung that stayed hung     {_share([not each.failure for each in self.hung])}",
        ]

    def _watched_counts(self):
        lines = [
            f"healthy ended or harmed   {_share([bool(each.failure) for each in self.healthy])}",
            f"healthy with a report     {_share([bool(each.verdicts) for each in self.healthy])}",
            f"hung ended                {_share([each.ended for each in self.hung])}",
            f"hung with a report        {_share([bool(each.verdicts) for each in self.hung])}",
        ]
        if self.open:
            ended, reported = sum(each.ended for each in self.open), sum(bool(each.verdicts) for each in self.open)
            lines.append(f"open to the outside       {len(self.open)} more twins: {ended} ended, {reported} reported")
        return lines


def _failed(outcomes):
    return [each for each in outcomes if each.failure]


def _share(answers):
    return f"{sum(answers)} of {len(answers)}" + (f" ({sum(answers) / len(answers):.1%})" if answers else "")


def _by_ingredient(kind, outcomes):
    """List the ingredients that failed most often for how often they were used."""

    def count(among):
        return Counter(str(part) for each in among for part in each.recipe.ingredients(each.hung))

    used, failed = count(outcomes), count(_failed(outcomes))
    # Two more uses keep an ingredient that failed its only job from heading the list.
    worst = sorted(failed, key=lambda name: -failed[name] / (used[name] + 2))[:INGREDIENTS_SHOWN]
    lines = [f"  {name:40} {failed[name]} of {used[name]}" for name in worst]
    return [f"Failures of {kind} jobs, by ingredient:", *lines] if lines else []
