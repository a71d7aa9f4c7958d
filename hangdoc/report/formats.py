"""An incident in the format that `--format` names."""

from pathlib import Path

from hangdoc.model.diagnosis import Incident


def render(incident: Incident, name: str, colour: bool = False, folder: Path | None = None) -> str:
    """Return the incident in the named format. `folder` is where it is saved, which `brief` tells.

    Markdown and HTML are for sharing, so there a redacted incident also loses its user and host names.
    """
    from hangdoc.report import aliases, brief, document, markdown, text

    if name == "json":
        return document.to_json(incident).decode()
    if name == "brief":
        return brief.render(incident, folder)
    if name == "text":
        return text.render(incident, colour)
    shared = aliases.anonymise(incident) if incident.redacted else incident
    if name == "markdown":
        return markdown.render(shared)
    from hangdoc.report import page

    return page.render(shared)
