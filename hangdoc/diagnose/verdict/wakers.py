"""What could end each kind of wait."""

import copy
import math
from collections.abc import Hashable
from functools import cached_property

from hangdoc.diagnose.threads.ages import SAMPLING_LAG
from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.ranks import worlds
from hangdoc.diagnose.verdict import after_oom
from hangdoc.diagnose.verdict.graph import Group, Source, Tie, Vertex, WaitGraph, Wakers
from hangdoc.diagnose.verdict.reach_rules import ReachRules, Subject
from hangdoc.diagnose.verdict.signals import SignalRules
from hangdoc.diagnose.verdict.workers import WorkerRules
from hangdoc.model.snapshot import Channel

ON_OTHER_PROCESSES = ("child", "file-lock", "read", "write", "poll")


class Waits:
    """A job's wait graph, three times over: each follows weaker ties than the one before."""

    def __init__(self, job: Job, assume_no_reach: bool = False) -> None:
        self.job, self.rules = job, WakerRules(job, assume_no_reach)
        self.seen, self.graph, self.with_strangers = (WaitGraph(self.rules, tie) for tie in Tie)


class WakerRules:
    def __init__(self, job: Job, assume_no_reach: bool = False) -> None:
        self._job = job
        self.worlds = worlds(job)
        self.reach_rules = ReachRules(job, assume_no_reach)
        self._signals = SignalRules(job, self.reach_rules, self.worlds)
        self._workers = WorkerRules(job, self.reach_rules)
        self._found: dict[Hashable, Wakers] = {}
        self.exiting = {pid: age for pid in job.processes if (age := after_oom.exiting_for(job, pid)) is not None}
        self.set_aside = {pid: found for pid in job.processes if (found := after_oom.bystanders(job, pid)) is not None}
        """For each process that is in a framework's call since before a failed allocation, the threads outside it."""

    def __call__(self, vertex: Vertex) -> Wakers:
        found = self._found.get(vertex)
        if found is None:
            found = self._found[vertex] = self._of(vertex)
        return found

    def _of(self, vertex: Vertex) -> Wakers:
        if isinstance(vertex, Group):
            return self._of_group(vertex)
        if vertex.is_main and vertex.pid in self.exiting:
            return self._of_exit(vertex)
        if vertex.task:
            return self._of_task(vertex)
        if vertex.is_main or vertex.stack.has_python or vertex.wait.kind != "futex":
            return self._of_thread(vertex)
        # Most of a job's threads are the parked workers of native pools, and all of one pool have the same wakers.
        key = (vertex.pid, vertex.stack, vertex.wait, vertex.roles, vertex.listed and vertex.listed.state.id)
        if key not in self._found:
            self._found[key] = self._of_thread(vertex)
        return self._found[key]

    def _of_exit(self, main: Node) -> Wakers:
        """Return the wakers of an exit on an OOM, but for Python threads that the usual rules show to be bystanders.

        A thread that polls, or that waits for the outside, may depend on any other. So none is left out beside one.
        """
        wakers = after_oom.wakers_of_exit(self._job, main, self.reach_rules)
        usual, with_strangers = (graph.dependencies(main) for graph in self._usual_graphs)
        if not any(node.stack.has_python or node.is_main for _, _, node in usual.origins if node):
            others = [node for node in wakers.witnesses if node not in usual.vertices and node.stack.has_python]
            wakers.witnesses = [node for node in wakers.witnesses if node not in others]
            moving = (
                node for node in others if (age := node.last_progress) is not None and age < self._job.snapshot.stall
            )
            wakers.add((node, Tie.STRANGER) for node in moving if node in with_strangers.vertices)
        return wakers

    @cached_property
    def _usual_graphs(self) -> tuple[WaitGraph, WaitGraph]:
        """The graph as it would be if no process were exiting on a failed allocation, without and with strangers."""
        rules = copy.copy(self)
        rules.exiting, rules._found = {}, {}
        return WaitGraph(rules), WaitGraph(rules, Tie.STRANGER)

    def _of_thread(self, node: Node) -> Wakers:
        wakers = Wakers()
        if node.relays_for and node.wait.kind != "stopped":
            self._workers.add_service(node, wakers)
        elif node.awaits_workers:
            self._workers.add_client(node, wakers)
        else:
            self._add_wait(node, wakers)
            if node.polls_tasks:
                self._workers.add_poller(node, wakers)
        if node.wait.kind != "stopped":
            self._add_circumstances(node, wakers)
            self._signals.add(node, wakers)
        return wakers

    def _of_task(self, node: Node) -> Wakers:
        """Return the wakers of an asyncio task. Whatever ends its wait does so through its loop."""
        loop, awaited = self._job.loop_of(node), [] if node.wait.timed else self._job.awaited_tasks(node)
        if not loop:
            return Wakers([(Source.OUTSIDE, "is on an event loop that may yet be run")])
        if "event-loop" in loop.roles:
            return Wakers(known=[*awaited], possible=[loop])
        return Wakers(known=[loop, *awaited])

    def everyone(self, node: Node) -> Group:
        """Return all the threads of a thread's process, apart from trackers that it has nothing to do with."""
        return Group("threads", node.pid, self.reach_rules.subject(node, Subject("anything")))

    def _of_group(self, group: Group) -> Wakers:
        job, pid = self._job, group.pid
        threads, main = job.living.get(pid), job.main(pid)
        if not threads:
            gone = any(ancestor in job.dead for ancestor in job.lineage(pid))
            return Wakers([] if gone else [(Source.OUTSIDE, f"process {pid} could not be read")])
        if group.kind == "ranks":
            return self._of_ranks(pid)
        if group.kind == "handler":
            return self._signals.of_handler(pid, str(group.of))
        if group.kind == "reachers" and isinstance(group.of, tuple):
            return Wakers(possible=self.reach_rules.reachers(*group.of))
        if group.kind == "exit" and job.is_launcher(pid):
            # A shell may be busy itself, or at its prompt, while children run in the background.
            own: list[Vertex] = [main] if main and (main.at_prompt or main.wait.kind == "running") else []
            children = [child for child in job.children[pid] if not job.is_helper(child)] or job.children[pid]
            return Wakers(known=[*(Group("exit", child) for child in children), *own])
        if main and (group.kind == "exit" or (group.kind == "threads" and pid in self.exiting)):
            return Wakers(known=[main])
        if group.kind == "non-daemon" and (joined := [node for node in threads if node.holds_up_exit]):
            return Wakers(known=[*joined])
        subject = group.of if isinstance(group.of, Subject) else Subject("anything")
        excluded = self.set_aside.get(pid, ()) if subject.kind == "native" else ()
        return Wakers().add(each for each in self.reach_rules.who_could(pid, subject) if each[0] not in excluded)

    def _of_ranks(self, pid: int) -> Wakers:
        # torchrun's agent has a socket to every rank, but takes no part in their collectives.
        members = self.worlds[pid].participants
        first = next((process.pid for process in members if process.threads), pid)
        if pid != first:  # All ranks share one vertex, or n of them would make n² edges.
            return Wakers(possible=[Group("ranks", first)])
        callers = [node for process in members for node in self._job.living[process.pid] if "collective" in node.roles]
        packages = frozenset[str | int]().union(*(node.stack.packages for node in callers))
        subject = Subject("native", packages, open_to_native=not packages, within=frozenset(map(str, packages)))
        return Wakers(possible=[Group("threads", process.pid, subject) for process in members])

    def _add_wait(self, node: Node, wakers: Wakers) -> None:
        wait, sources = node.wait, wakers.sources
        match wait.kind:
            case "running" if node.only_looks_at_workers:
                wakers.possible += [Group("exit", child) for child in self._job.children.get(node.pid, ())]
            case "running" if node.thread.activity.spinning:
                sources.append((Source.OUTSIDE, "spins, and whatever it polls may change"))
                self._add_touchers(node, self.reach_rules.native(node), wakers)
                wakers.possible.append(Group("ranks", node.pid))
            case "running":
                sources.append((Source.RUNNING, "is running"))
            case "stopped":
                sources.append((Source.STOPPED, "is stopped"))
            case "sleep":
                pass
            case "shutdown":
                wakers.known.append(Group("non-daemon", node.pid))
            case "lock" | "rlock" | "mutex" | "rwlock" | "gil" | "join" | "futex":
                self._add_lock(node, wakers)
            case "semaphore" if wait.semaphore:
                subject = self.reach_rules.subject(node, Subject("semaphore", frozenset([wait.semaphore])))
                pids = {node.pid, *wait.peers}
                wakers.possible += [
                    Group("threads", pid, subject._replace(own_process=pid == node.pid)) for pid in pids
                ]
                wakers.possible += self._starting
            case "semaphore" | "shared-memory":
                wakers.possible += [self.everyone(node)._replace(pid=pid) for pid in {node.pid, *wait.peers}]
                wakers.possible += self._starting
            case "child":
                wakers.known += [Group("exit", pid) for pid in wait.peers]
            case "file-lock":
                subject = self.reach_rules.subject(node, Subject("file lock"))
                wakers.known += [Group("threads", pid, subject) for pid in wait.peers]
            case "read" | "write" | "poll":
                for channel in wait.channels:
                    self._add_channel(node, channel, wakers)
            case _ if not (node.only_passes_on and wait.kind == "signal"):
                sources.append((Source.OUTSIDE, "is in a wait that something outside the job may end"))
                wakers.possible.append(self.everyone(node))
        if wait.kind in ON_OTHER_PROCESSES:
            self._add_other_processes(node, wakers)
        if wait.outside or (wait.kind in ON_OTHER_PROCESSES and not (wait.peers or wait.channels)):
            sources.append((Source.OUTSIDE, "waits for a process that is not watched"))
        if wait.timed or wait.kind == "sleep":
            self._add_clock(node, wakers)

    def _add_lock(self, node: Node, wakers: Wakers) -> None:
        wait, reach_rules = node.wait, self.reach_rules
        # A thread that is only resting may go on when any other has done something.
        rests = wait.timed and "event-wait" in node.roles and not node.roles & {"awaits-result", "futile-timeout"}
        if holder := self._job.holder(node):
            wakers.known.append(holder)
            if holder.only_passes_on and holder.wait.timed and holder.wait.kind != "gil":
                wakers.sources.append((Source.TIMEOUT, "waits for a thread that has a timeout"))
            if wait.inferred:
                self._add_touchers(node, reach_rules.subject(node, Subject("held lock")), wakers)
        elif wait.holder_gone:
            pass
        elif wait.kind == "futex":
            self._add_touchers(node, reach_rules.native(node), wakers)
            if "teardown" in node.roles and self._may_await_a_timer(node):
                wakers.sources.append((Source.TIMEOUT, "may be waiting for a thread that ends after its timeout"))
        elif wait.kind == "lock" and not (rests and node.is_main):
            self._add_touchers(node, reach_rules.subject(node, Subject("object")), wakers)
        else:
            wakers.possible.append(self.everyone(node))

    def _may_await_a_timer(self, node: Node) -> bool:
        """Return whether a thread of the same library is in a timed wait that has not expired since this one blocked.

        Its timer does nothing for the job, but if it has missed the call to end, it ends only when that expires.
        """
        activity = node.thread.activity
        ages = [age for age in (activity.ran, activity.computed, activity.moved) if age is not None]
        blocked_for = min(ages, default=math.inf)
        for other in self._job.living[node.pid]:
            came_round = (ran := other.thread.activity.ran) is not None and ran < blocked_for - SAMPLING_LAG
            is_timer = other.listed and other.wait.kind == "futex" and other.wait.timed
            if is_timer and not came_round and not other.stack.packages.isdisjoint(node.stack.packages):
                return True
        return False

    def _add_touchers(self, node: Node, subject: Subject, wakers: Wakers) -> None:
        """Add whatever in the thread's own process could touch the objects that it waits on."""
        subject = subject._replace(own_process=True)
        wakers.possible.append(Group("threads", node.pid, subject))
        if not node.stack.has_python:
            return
        if self.reach_rules.was_sought(node):
            wakers.possible.append(Group("reachers", node.pid, (node, subject)))
        else:
            wakers.possible.append(Group("threads", node.pid, subject._replace(stale=True)))

    def _add_other_processes(self, node: Node, wakers: Wakers) -> None:
        """Add whatever could end the processes that the thread waits for, and those that may be among them unseen."""
        job, wait = self._job, node.wait
        if wait.kind != "child":
            wakers.possible += self._unread
        peers = wait.processes - {node.pid}
        if not peers or node.in_background:
            return
        wakers.possible += self._starting  # What it will do is not yet in its memory, and may be to signal them.
        # A process can ask the kernel to end it along with its parent.
        own = set(job.lineage(node.pid))
        parents = {job.processes[peer].ppid for peer in peers if peer in job.processes} - own - peers
        wakers.possible += [Group("exit", parent) for parent in parents if parent in job.processes]
        if node.process.handlers is None:  # Without reach, only a pending Timer is taken to be meant for a child.
            wakers.possible += [other for other in job.living[node.pid] if "alarm" in other.roles]
        else:
            family = frozenset(pid for peer in peers for pid in job.lineage(peer)) - own
            self._add_touchers(node, self.reach_rules.subject(node, Subject("process", family)), wakers)

    @cached_property
    def _starting(self) -> list[Vertex]:
        return [node for node in self._job.nodes if node.is_starting]

    @cached_property
    def _unread(self) -> list[Vertex]:
        return [Group("threads", pid) for pid, process in self._job.processes.items() if process.blind]

    def _add_clock(self, node: Node, wakers: Wakers) -> None:
        if node.only_passes_on or "futile-timeout" in node.roles or node.wait.kind == "gil":
            return
        # A native thread's sleep may be housekeeping that is not listed; it must not make a hang look idle.
        deliberate = node.stack.has_python or node.is_main
        listens_to_itself = all(channel.peers == (node.pid,) for channel in node.wait.channels)
        if node.stack.has_python and node.wait.detail == "native" and not node.stack.has_native:
            wakers.sources.append((Source.NAP, "sleeps"))  # Only its native stack can tell what it polls for.
        elif deliberate and node.wait.kind == "sleep" and not node.roles & {"collective", "rendezvous"}:
            wakers.sources.append((Source.SLEEP, "sleeps"))
            if node.polls_for_a_child:
                wakers.possible += [Group("exit", child) for child in self._job.children.get(node.pid, ())]
        elif node.roles & {"event-wait", "alarm"} or ("event-loop" in node.roles and listens_to_itself):
            wakers.sources.append((Source.NAP, "sleeps"))
        else:
            wakers.sources.append((Source.TIMEOUT, "has a timeout"))

    def _add_channel(self, node: Node, channel: Channel, wakers: Wakers) -> None:
        subject, site = self.reach_rules.channel(node, channel), node.stack.site
        for peer in channel.peers:
            if channel.kind == "process":
                wakers.known.append(Group("exit", peer))
            elif peer != node.pid:
                wakers.known.append(Group("threads", peer, subject._replace(may_be_told=False)))
            else:
                self._add_touchers(node, subject, wakers)
                if (site and site.kind == "native") or not node.stack.has_native:
                    wakers.possible.append(Group("threads", peer, self.reach_rules.native(node)))
        if node.only_passes_on and node.wait.kind != "write" and channel.kind not in ("socket", "pipe", "fifo"):
            if node.hands_out_descriptors:
                wakers.possible += [
                    other
                    for other in self._job.nodes
                    if other.is_starting or (other.is_main and "worker" in other.roles)
                ]
            return
        deliberate = node.stack.has_python or node.is_main
        if channel.kind == "timer":
            wakers.sources.append((Source.NAP if deliberate else Source.TIMEOUT, "waits for a timer"))
        elif channel.kind == "listener" and deliberate and not node.roles & {"rendezvous", "test"}:
            wakers.sources.append((Source.DESIGN, "waits for clients"))
        elif channel.kind in ("terminal", "stdin") and node.at_prompt:
            wakers.sources.append((Source.DESIGN, "waits for input"))
        elif channel.outside or not channel.peers:
            wakers.sources.append((Source.OUTSIDE, f"waits on a {channel.kind} that leads outside the job"))

    def _add_late_ranks(self, node: Node, wakers: Wakers) -> None:
        """Add the ranks that have yet to join, and the other Python processes, which may not know their ranks yet."""
        ranks = {process.pid for process in self.worlds[node.pid].ranks if process.rank is not None}
        for main in self._not_in_rendezvous:
            (wakers.known if main.pid in ranks else wakers.possible).append(main)

    @cached_property
    def _not_in_rendezvous(self) -> list[Node]:
        job = self._job
        joining = {node.pid for node in job.nodes if "rendezvous" in node.roles}
        mains = filter(None, (job.main(pid) for pid, each in job.processes.items() if each.python))
        return [main for main in mains if not (main.pid in joining or main.in_background or job.is_launcher(main.pid))]

    def _add_circumstances(self, node: Node, wakers: Wakers) -> None:
        process, roles, world, sources = node.process, node.roles, self.worlds[node.pid], wakers.sources
        if process.blind and not ((main := self._job.main(node.pid)) and "past-python" in main.roles):
            sources.append((Source.OUTSIDE, "could not be read"))
        if process.traced:
            sources.append((Source.OUTSIDE, "is being traced"))
        if "by-design" in roles:
            sources.append((Source.DESIGN, "waits by design"))
        if "loses-workers" in roles:
            sources.append((Source.OUTSIDE, "keeps replacing its workers, one of which may yet last"))
        if "rendezvous" in roles:
            sources.append((Source.OUTSIDE, "waits for peers that may yet start"))
            self._add_late_ranks(node, wakers)
        if "runtime" in roles and (world.out_of_view or not world.in_collective):
            sources.append((Source.OUTSIDE, "may hear from a peer outside the job"))
        native_call = node.wait.kind == "futex" and not (node.only_passes_on or node.awaits_workers)
        networked = process.listens or process.socket_peers or world.out_of_view or process.rank is not None
        # No job is ended before a capture, so until then a library's own threads are no reason to put that off.
        awaits_capture = process.handlers is not None and not (process.unwound or node.stack.frames)
        if unread := native_call and networked and not node.stack.has_native and not awaits_capture:
            sources.append((Source.OUTSIDE, "may be waiting for a peer, and its native stack was not read"))
        if "collective" in roles or unread:
            wakers.possible.append(Group("ranks", node.pid))
            if world.out_of_view:
                sources.append((Source.OUTSIDE, f"may be waiting for another rank, and {world.out_of_view}"))
        if "accelerator" in process.devices or process.gpu.busy:
            self._add_device(node, native_call, wakers)

    def _add_device(self, node: Node, native_call: bool, wakers: Wakers) -> None:
        """Add a device that is not known to be idle. It ends native waits, and others through its driver's threads."""
        if node.pid in self.set_aside or self._job.holder(node) or self._job.has_idle_device(node.pid):
            return
        if node.process.gpu.busy:
            wakers.sources.append((Source.OUTSIDE, "has a GPU that is busy"))
        elif native_call or "device-events" in node.roles:
            wakers.sources.append((Source.OUTSIDE, "may be waiting for its accelerator, which was not seen idle"))
