"""A wait that a library hides behind polling or a socket is a wait for its workers."""

from functools import cached_property

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.verdict.graph import Group, Source, Vertex, Wakers
from hangdoc.diagnose.verdict.reach_rules import ReachRules, Subject
from hangdoc.libraries.hidden_waits import pools


class WorkerRules:
    def __init__(self, job: Job, reach_rules: ReachRules) -> None:
        self._job, self._reach_rules = job, reach_rules

    def add_client(self, node: Node, wakers: Wakers) -> None:
        """Add what could end a thread's wait for a library's workers."""
        name, sources = node.awaits_workers, wakers.sources
        tasks = [task for task in self._tasks.get(name, ()) if task is not node]
        wakers.known += tasks
        # Another thread could cancel the work, or do it.
        subject = self._reach_rules.subject(node, Subject("workers", frozenset(pools()[name].packages)))
        wakers.possible += [Group("threads", node.pid, subject), *self._newcomers(node.pid)]
        if name in self._out_of_view:
            sources.append((Source.DESIGN, "waits for a cluster"))
        elif node.works_for:
            sources.append((Source.TIMEOUT, f"waits for a task that {name} may yet find a worker for"))
        elif "has-no-workers" in node.roles:
            sources.append((Source.TIMEOUT, f"waits for {name}, which may yet be given a worker"))
        elif not tasks:
            sources.append((Source.DESIGN, f"waits for {name}, which runs no task here"))
        elif not node.has_no_timeout:
            sources.append((Source.TIMEOUT, "has a timeout"))
        elif name in self._with_unseen_tasks:
            sources.append((Source.TIMEOUT, f"may be waiting for a coroutine that {name} runs"))

    def add_poller(self, node: Node, wakers: Wakers) -> None:
        """Make a caller's polling a wait for the tasks that have begun. Its sleeps are then no rest."""
        job = self._job
        others = [each for each in wakers.sources if each[0] not in (Source.SLEEP, Source.NAP, Source.TIMEOUT)]
        wakers.sources = [(Source.TIMEOUT, "keeps polling, and may give up"), *others]
        wakers.known += node.polls_tasks
        # It may be looking at anything else that it has started.
        subject = self._reach_rules.subject(node, Subject("anything"))
        mains = filter(None, map(job.main, job.tree(node.pid)))
        wakers.possible += [Group("threads", main.pid, subject) for main in mains if not main.in_background]

    def add_service(self, node: Node, wakers: Wakers) -> None:
        """Add what could wake a thread that only carries messages between a library's clients and its workers."""
        job, name = self._job, node.relays_for
        wakers.possible += [*self._tasks.get(name, ()), *self._newcomers(node.pid)]
        is_the_job = node.is_main and (node.pid in job.roots or job.is_launcher(node.process.ppid))
        if is_the_job or name in self._out_of_view:
            wakers.sources.append((Source.DESIGN, "serves a cluster"))
        else:
            wakers.sources.append((Source.TIMEOUT, f"may get a message from {name}"))

    def _newcomers(self, pid: int) -> list[Vertex]:
        """Return the main threads of the Python processes below this one that may be workers which are starting."""
        job = self._job
        mains = (job.main(each) for each in job.tree(pid) if each != pid)
        return [main for main in mains if main and main.process.python and not (main.listed or main.works_for)]

    @cached_property
    def _tasks(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for node in self._job.nodes:
            if node.works_for and node.thread.tid is not None:
                found.setdefault(node.works_for, []).append(node)
        return found

    @cached_property
    def _out_of_view(self) -> set[str]:
        """The libraries that are connected to something outside the job, where more workers may be."""
        # The raylet keeps its connections to an agent long after that has closed them.
        return {
            node.relays_for
            for node in self._job.nodes
            for channel in (node.wait.channels if node.relays_for else ())
            if channel.kind == "socket" and channel.outside and not channel.closed
        }

    @cached_property
    def _with_unseen_tasks(self) -> set[str]:
        """The libraries with a worker whose event loop may hold tasks, which no thread's stack shows."""
        found = set()
        for nodes in self._job.living.values():
            if nodes and (name := nodes[0].relays_for or nodes[0].works_for):
                loops = (node for node in nodes if "event-loop" in node.roles)
                unread = nodes[0].process.unwound and nodes[0].process.tasks is None
                if any(not loop.listed or (unread and loop.relays_for) for loop in loops):
                    found.add(name)
        return found
