"""Verdict rule 1: what could end each kind of wait."""

from hangdoc.diagnose.threads.job import Job, Node
from hangdoc.diagnose.threads.ranks import worlds
from hangdoc.diagnose.verdict import after_oom
from hangdoc.diagnose.verdict.graph import Group, Source, Vertex, Wakers
from hangdoc.model.snapshot import Channel

DEAF_TO_SIGNALS = ("mutex", "rwlock", "gil", "stopped", "running")
# A handler for one of these is how a service is told to go on.
ORDERS = ("HUP", "USR1", "USR2")


class WakerRules:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.worlds = worlds(job)
        self.exiting = {pid: age for pid in job.processes if (age := after_oom.exiting_for(job, pid)) is not None}
        self._has_lost_a_worker = any(event.kind in ("death", "thread-exception") for event in job.snapshot.history)
        self._bystanders = {
            pid: found for pid in job.processes if (found := after_oom.bystanders(job, pid)) is not None
        }

    def __call__(self, vertex: Vertex) -> Wakers:
        if isinstance(vertex, Group):
            return self._of_group(vertex)
        if vertex.is_main and vertex.pid in self.exiting:
            return after_oom.wakers_of_exit(self._job, vertex)
        wakers = Wakers()
        self._add_wait(vertex, wakers)
        if vertex.wait.kind != "stopped":
            self._add_circumstances(vertex, wakers)
            self._add_signals(vertex, wakers)
        return wakers

    def _of_group(self, group: Group) -> Wakers:
        job, pid = self._job, group.pid
        threads, main = job.living.get(pid), job.main(pid)
        if not threads:
            gone = any(ancestor in job.dead for ancestor in job.lineage(pid))
            return Wakers([] if gone else [(Source.OUTSIDE, f"process {pid} could not be read")])
        if group.kind == "ranks":
            # torchrun's agent has a socket to every rank, but takes no part in their collectives.
            members = self.worlds[pid].participants
            first = next((process.pid for process in members if process.threads), pid)
            # All ranks share one vertex, or n of them would make n² edges.
            return Wakers(
                possible=[Group("threads", p.pid) for p in members] if pid == first else [Group("ranks", first)]
            )
        if group.kind == "exit" and job.is_launcher(pid):
            # A shell may be busy itself, or at its prompt, while children run in the background.
            own: list[Vertex] = [main] if main and (main.at_prompt or main.wait.kind == "running") else []
            return Wakers(known=[*(Group("exit", child) for child in job.children[pid]), *own])
        if main and (group.kind == "exit" or (group.kind == "threads" and pid in self.exiting)):
            return Wakers(known=[main])
        if group.kind == "non-daemon":
            joined: list[Vertex] = [node for node in threads if node.holds_up_exit]
            return Wakers(known=joined) if joined else Wakers(possible=[*threads])
        if group.kind == "alarms":
            return Wakers(possible=[node for node in threads if "alarm" in node.roles])
        excluded = self._bystanders[pid] if group.kind == "framework" else ()
        return Wakers(possible=[node for node in threads if node not in excluded])

    def _add_wait(self, node: Node, wakers: Wakers) -> None:
        wait, sources = node.wait, wakers.sources
        own_process = Group(
            "framework" if wait.kind == "futex" and node.pid in self._bystanders else "threads", node.pid
        )
        match wait.kind:
            case "running" if node.thread.activity.spinning:
                sources.append((Source.OUTSIDE, "spins, and whatever it polls may change"))
                wakers.possible += [own_process, Group("ranks", node.pid)]
            case "running":
                sources.append((Source.RUNNING, "is running"))
            case "stopped":
                sources.append((Source.STOPPED, "is stopped"))
            case "sleep":
                pass
            case "shutdown":
                wakers.known.append(Group("non-daemon", node.pid))
            case "lock" | "rlock" | "mutex" | "rwlock" | "gil" | "join" | "futex":
                if holder := self._job.holder(node):
                    wakers.known.append(holder)
                    if holder.in_background and holder.wait.timed and holder.wait.kind != "gil":
                        sources.append((Source.TIMEOUT, "waits for a thread that has a timeout"))
                elif not wait.holder_gone:
                    wakers.possible.append(own_process)
            case "semaphore" | "shared-memory":
                wakers.possible += [Group("threads", pid) for pid in {node.pid, *wait.peers}]
            case "child":
                wakers.known += [Group("exit", pid) for pid in wait.peers]
                wakers.possible.append(Group("alarms", node.pid))
            case "file-lock":
                wakers.known += [Group("threads", pid) for pid in wait.peers]
            case "read" | "write" | "poll":
                for channel in wait.channels:
                    self._add_channel(node, channel, wakers)
            case _ if not (node.in_background and wait.kind == "signal"):
                sources.append((Source.OUTSIDE, "is in a wait that something outside the job may end"))
                wakers.possible.append(own_process)
        needs_peer = wait.kind in ("child", "file-lock", "read", "write", "poll") and not (wait.peers or wait.channels)
        if wait.outside or needs_peer:
            sources.append((Source.OUTSIDE, "waits for a process that is not watched"))
        if wait.timed or wait.kind == "sleep":
            self._add_clock(node, wakers)

    def _add_clock(self, node: Node, wakers: Wakers) -> None:
        if node.in_background or "futile-timeout" in node.roles or node.wait.kind == "gil":
            return
        # A native thread's sleep may be housekeeping that is not listed; it must not make a hang look idle.
        deliberate = node.stack.has_python or node.is_main
        listens_to_itself = all(channel.peers == (node.pid,) for channel in node.wait.channels)
        if node.stack.has_python and node.wait.detail == "native" and not node.stack.has_native:
            wakers.sources.append((Source.NAP, "sleeps"))  # Only its native stack can tell what it polls for.
        elif deliberate and node.wait.kind == "sleep" and not node.roles & {"collective", "rendezvous"}:
            wakers.sources.append((Source.SLEEP, "sleeps"))
            if "subprocess.py:" in node.stack.call:
                wakers.possible += [Group("exit", child) for child in self._job.children.get(node.pid, ())]
        elif node.roles & {"event-wait", "alarm"} or ("event-loop" in node.roles and listens_to_itself):
            wakers.sources.append((Source.NAP, "sleeps"))
        else:
            wakers.sources.append((Source.TIMEOUT, "has a timeout"))

    def _add_channel(self, node: Node, channel: Channel, wakers: Wakers) -> None:
        kind = "exit" if channel.kind == "process" else "threads"
        for peer in channel.peers:
            (wakers.possible if peer == node.pid else wakers.known).append(Group(kind, peer))  # type: ignore[arg-type]
        if node.in_background and node.wait.kind != "write" and channel.kind not in ("socket", "pipe", "fifo"):
            return
        deliberate = node.stack.has_python or node.is_main
        if channel.kind == "timer":
            wakers.sources.append((Source.NAP if deliberate else Source.TIMEOUT, "waits for a timer"))
        elif channel.kind == "listener" and deliberate and "rendezvous" not in node.roles:
            wakers.sources.append((Source.DESIGN, "waits for clients"))
        elif channel.kind in ("terminal", "stdin") and node.at_prompt:
            wakers.sources.append((Source.DESIGN, "waits for input"))
        elif channel.outside or not channel.peers:
            wakers.sources.append((Source.OUTSIDE, f"waits on a {channel.kind} that leads outside the job"))

    def _add_circumstances(self, node: Node, wakers: Wakers) -> None:
        process, roles, world, sources = node.process, node.roles, self.worlds[node.pid], wakers.sources
        if process.blind and not ((main := self._job.main(node.pid)) and "past-python" in main.roles):
            sources.append((Source.OUTSIDE, "could not be read"))
        if process.traced:
            sources.append((Source.OUTSIDE, "is being traced"))
        if "by-design" in roles:
            sources.append((Source.DESIGN, "waits by design"))
        if "rendezvous" in roles:
            sources.append((Source.OUTSIDE, "waits for peers that may yet start"))
        if "runtime" in roles and (world.out_of_view or not world.in_collective):
            sources.append((Source.OUTSIDE, "may hear from a peer outside the job"))
        native_call = node.wait.kind == "futex" and not node.in_background
        networked = process.listens or process.socket_peers or world.out_of_view or process.rank is not None
        if unread := native_call and networked and not node.stack.has_native:
            sources.append((Source.OUTSIDE, "may be waiting for a peer, and its native stack was not read"))
        if "collective" in roles or unread:
            wakers.possible.append(Group("ranks", node.pid))
            if world.out_of_view:
                sources.append((Source.OUTSIDE, f"may be waiting for another rank, and {world.out_of_view}"))
        if node.pid not in self._bystanders:
            idle = process.gpu.idle_for is not None and process.gpu.idle_for >= self._job.snapshot.stall
            if process.gpu.busy:
                sources.append((Source.OUTSIDE, "has a GPU that is busy"))
            elif native_call and "accelerator" in process.devices and not idle:
                sources.append((Source.OUTSIDE, "may be waiting for its accelerator, which was not seen idle"))

    def _add_signals(self, node: Node, wakers: Wakers) -> None:
        process = node.process
        if node.wait.kind in DEAF_TO_SIGNALS or not node.is_main or node.in_background:
            return
        # Tools such as `sort` catch signals only to clean up. A native handler wakes a program through a semaphore.
        if not process.python and node.wait.kind not in ("futex", "shared-memory", "poll", "signal"):
            return
        awaits_orders = bool(node.roles & {"event-wait", "event-loop"}) or not process.python
        # A service also waits to be told to stop. A rank catches TERM to be pre-empted, and is no service.
        serves = not (self.worlds[node.pid].in_collective or self._has_lost_a_worker)
        waking_signals = ["ALRM"]
        if awaits_orders:
            waking_signals += ORDERS
            if serves:
                waking_signals.append("TERM")
        for name in waking_signals:
            if name in process.catches:
                wakers.sources.append((Source.OUTSIDE, f"has a handler for SIG{name}"))
        if (awaits_orders or node.wait.kind == "signal") and "CHLD" in process.catches:
            wakers.possible += [Group("exit", child) for child in self._job.children.get(node.pid, ())]
