"""What was done about an incident and what it cost, in words and figures."""

from hangdoc.model.diagnosis import ALARMING, Diagnosis, Incident
from hangdoc.model.outcome import Outcome
from hangdoc.report.pace import pace_of


def sentence(outcome: Outcome) -> str:
    if outcome.what == "failed a test":
        return f"Failed the test {outcome.detail}."
    if outcome.what == "went on":
        return f"The job went on by itself. {outcome.detail}".strip()
    return outcome.detail


def lines(incident: Incident) -> list[tuple[str, str]]:
    """Return the time and the words of each thing that was done, oldest first."""
    return [(f"{moment(each.when)} UTC", sentence(each) or "Reported.") for each in incident.outcome]


def moment(when: str) -> str:
    return when[:19].replace("T", " ")


def intention(incident: Incident, ends: bool) -> str:
    """Return what hangdoc does with a job that it reports, and why. `ends` says that an ending is about to follow."""
    diagnosis = incident.diagnosis
    if diagnosis.verdict not in (*ALARMING, "slow"):
        return ""
    if ends and diagnosis.fails_test and diagnosis.stage:
        return f"{diagnosis.stage.test} is being failed, with the diagnosis as its message."
    return f"It is {'being ended' if ends else 'left running'}. {why(incident)}"


def why(incident: Incident) -> str:
    """Return what keeps a stalled job from being called hung, and the option that ends it all the same."""
    diagnosis = incident.diagnosis
    option = incident.action or diagnosis.why_nothing_ends_it or "--kill-after DURATION would end it"
    return f"{diagnosis.spared_by} {option[0].upper()}{option[1:]}.".strip()


def lasted(diagnosis: Diagnosis) -> float:
    """Return the seconds for which the job had been stalled, or slow."""
    return diagnosis.slow_for if diagnosis.verdict == "slow" else diagnosis.stalled_for


def share_lost(incident: Incident) -> float:
    """Return how much of each second is lost while the incident lasts. None is, if the rest of the job goes on."""
    diagnosis = incident.diagnosis
    if diagnosis.verdict in ALARMING:
        return 0.0 if diagnosis.aside else 1.0
    pace = pace_of(incident) if diagnosis.verdict == "slow" else None
    if pace and pace.slowdown and pace.slowdown.after > pace.slowdown.before:
        return 1 - pace.slowdown.before / pace.slowdown.after
    return 0.0


def seconds_lost(incident: Incident) -> float:
    """Return the time lost up to the last thing that is known of the incident."""
    if incident.outcome:
        return incident.outcome[-1].seconds_lost
    return round(lasted(incident.diagnosis) * share_lost(incident), 1)
