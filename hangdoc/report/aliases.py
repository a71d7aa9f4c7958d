"""Replace home folders, user and host names, and mail and IP addresses, for a report that will be shared."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from hangdoc.model.diagnosis import Incident
from hangdoc.report.addresses import addresses_in
from hangdoc.report.rewrite import T, rewrite

SHORTEST_NAME = 3
_HOME = re.compile(r"(?:/home\d?|/nethome|[/\\][Uu]sers)[/\\]{1,2}([\w.@-]{1,64})")
_ADDRESS = re.compile(r"(?<![\w.-])([a-z_][\w.-]{0,31})@([A-Za-z][\w.-]{0,99})(?::[~/]| [~/\w.-]{1,60}\])")
# They name nobody, and replacing them would garble the frames.
_COMMON = re.compile(
    r"(?:root|user|admin|nobody|ubuntu|debian|jovyan|runner|app|python|tensorflow|torch|keras|ray|worker|main|master"
    r"|localhost|host|node|job|train|test|data|gpu|cpu|linux|runsc|docker|home|lib)|[\d.]+|(?:user|host)\d{1,2}",
    re.IGNORECASE,
)


def anonymise(incident: Incident) -> Incident:
    """Return the incident with home folders, users and hosts replaced by aliases.

    One name has one alias throughout, and in every rendering of this incident.
    """
    hosts = [*(process.host for process in incident.snapshot.processes), *incident.environment.hosts]
    return _with_versions(hide_names(incident, incident.environment.users, hosts), incident)


def hide_names(record: T, known_users: Sequence[tuple[str, str]], known_hosts: Iterable[str]) -> T:
    """Do the same for any record. `known_users` gives names with their home folders; its text may show more."""
    users, hosts = dict.fromkeys(name for name, _ in known_users), dict.fromkeys(known_hosts)

    def learn(text: str) -> str:
        users.update(dict.fromkeys(_HOME.findall(text)))
        for user, host in _ADDRESS.findall(text) if "@" in text else ():
            users[user], hosts[host] = None, None
        return text

    rewrite(record, learn)
    user_aliases = {name: f"user{number}" for number, name in enumerate(filter(None, users), start=1)}
    names = dict(user_aliases)
    machines: dict[str, str] = {}
    for host in hosts:
        short = host.partition(".")[0]
        if host and not _COMMON.fullmatch(host):
            names[host] = names[short] = machines.setdefault(short, f"host{len(machines) + 1}")
    names = {name.lower(): alias for name, alias in names.items() if _is_identifying(name)}
    homes = {home.rstrip("/"): f"/home/{user_aliases[name]}" for name, home in known_users if name}
    homes = {home: alias for home, alias in homes.items() if home.count("/") > 1 or home == "/root"}
    home_pattern = _any_of(homes, r"(?<![\w.-])", r"(?![\w-])")
    name_pattern = _any_of(names, r"(?i)(?<![^\W_])", r"(?![^\W\d_])(?!(?<=\d)\d)")

    addresses: dict[str, dict[str, str]] = {"mail": {}, "ip": {}, "host": machines}

    def hide_addresses(text: str) -> str:
        parts, position = [], 0
        for kind, start, end in addresses_in(text):
            address, known = text[start:end].lower(), addresses[kind]
            alias = names.get(address.partition(".")[0]) if kind == "host" else None
            parts += [text[position:start], alias or known.setdefault(address, f"{kind}{len(known) + 1}")]
            position = end
        return "".join([*parts, text[position:]])

    def hide(text: str) -> str:
        text = hide_addresses(text)
        text = _HOME.sub(lambda home: home[0].removesuffix(home[1]) + user_aliases.get(home[1], "user"), text)
        text = home_pattern.sub(lambda home: homes[home[0]], text)
        return name_pattern.sub(lambda name: names.get(name[0].lower(), "user"), text)

    return rewrite(record, hide)


def _with_versions(shared: Incident, incident: Incident) -> Incident:
    """Put back the versions, some of which look like IP addresses."""
    before = incident.environment
    versions = {name: getattr(before, name) for name in ("packages", "cuda", "cudnn", "nccl", "driver")}
    return replace(shared, environment=replace(shared.environment, **versions))


def _is_identifying(name: str) -> bool:
    return len(name) >= SHORTEST_NAME and not _COMMON.fullmatch(name)


def _any_of(words: dict[str, str], before: str, after: str) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.compile(f"{before}(?:{choices or '(?!)'}){after}")
