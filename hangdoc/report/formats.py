"""An incident in the format that `--format` names."""

from hangdoc.model.diagnosis import Incident


def render(incident: Incident, name: str, colour: bool = False) -> str:
    """Return the incident in the named format.

    Markdown and HTML are for sharing, so there a redacted incident also loses its user and host names.
    """
    from hangdoc.report import aliases, document, markdown, text

    if name == "json":
        return document.to_json(incident).decode()
    if name == "text":
        return text.render(incident, colour)
    shared = aliases.anonymise(incident) if incident.redacted else incident
    if name == "markdown":
        return markdown.render(shared)
    from hangdoc.report import page

    return page.render(shared)
