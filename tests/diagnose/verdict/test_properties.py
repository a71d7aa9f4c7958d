"""Generated wait graphs, against a plain restatement of the rules on who can wake whom."""

from collections import Counter

from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from hangdoc.diagnose.diagnosis import diagnose
from hangdoc.model.reach import Handler, Reach
from hangdoc.model.snapshot import Activity, Alarm, Channel, Gpu, Wait
from tests.diagnose.snapshots import process, snapshot, thread

seeded = settings(max_examples=1000, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
SAFE, ENDED_BY_KILL_AFTER, HUNG, DEADLOCKED = range(4)
GRAVITY = {"stalled": ENDED_BY_KILL_AFTER, "hung": HUNG, "deadlocked": DEADLOCKED}
OWNED, OWNERLESS = ["lock", "rlock", "mutex", "rwlock", "join"], ["lock", "futex"]
FREE = ["running", "sleep", "signal", "disk", "stopped", "unknown"]
LIBRARY_FRAMES = [
    "libtf.so!Eigen::ThreadPoolTempl<E>::WaitForWork(int)",
    "libtf.so!tensorflow::RingReducer::RunAsyncParts()",
    "libtf.so!pollset_work(grpc_pollset*)",
    "libtorch.so!c10d::TCPStore::waitForWorkers()",
]
rarely = st.sampled_from([False] * 11 + [True])


@st.composite
def waits(draw, tids, pids, children):
    shape = draw(
        st.sampled_from(["owned"] * 6 + ["ownerless"] * 2 + ["pipe", "file-lock", "semaphore", "child", "free"])
    )
    timed, peers = draw(rarely), tuple(sorted(draw(st.sets(st.sampled_from(pids), min_size=1, max_size=2))))
    if shape == "owned":
        return Wait(draw(st.sampled_from(OWNED)), timed, draw(st.sampled_from(tids)))
    if shape == "pipe":
        return Wait(
            draw(st.sampled_from(["read", "write"])), timed, channels=(Channel("pipe", "", peers, draw(rarely)),)
        )
    if shape == "child" and children:
        return Wait("child", peers=(draw(st.sampled_from(children)),))
    if shape in ("file-lock", "semaphore"):
        return Wait(shape, timed, peers=peers, outside=draw(rarely))
    return Wait(draw(st.sampled_from(FREE if shape == "free" else OWNERLESS)), timed)


@st.composite
def jobs(draw, with_libraries=False):
    pids = [100 * number for number in range(1, draw(st.integers(1, 3)) + 1)]
    processes = []
    for pid in pids:
        tids, threads = [pid + number for number in range(draw(st.integers(1, 4)))], []
        networked = with_libraries and draw(st.booleans())
        for tid in tids:
            wait = draw(waits(tids, pids, pids[1:] if pid == pids[0] else []))
            in_library = networked and tid != pid and wait.kind == "futex"
            frames = [draw(st.sampled_from(LIBRARY_FRAMES))] if in_library else [f"./job.py:{tid}:work"]
            activity = Activity(ran=0, computed=0) if wait.kind == "running" else Activity()
            threads.append(replace(thread(tid, "lock", *frames, activity=activity), wait=wait))
        facts = {"ppid": 1 if pid == pids[0] else pids[0], "listens": networked, "catches": ("ALRM",) * draw(rarely)}
        if with_libraries and draw(rarely):
            facts |= {"devices": ("accelerator",), "gpu": Gpu(False, 300)}
        processes.append(process(*threads, **facts))
    return snapshot(*processes)


@st.composite
def reaches(draw, tids):
    if draw(rarely):
        return None
    threads = tuple(tid for tid in tids if draw(rarely))
    flags = {name: draw(rarely) for name in ("signals", "native", "unlocks", "raises")}
    return Reach(threads, ends=("pipe",) * draw(rarely), semaphores=(1,) * draw(rarely), **flags)


@st.composite
def jobs_with_reach(draw):
    """Return a job whose reach, handlers and alarms have been read, and whose deadlines are no longer awaited.

    A deadline must be seen to count. One that is missed brings the same verdict on sooner, by at most ten stalls.
    """

    def with_objects(wait):
        channels = tuple(replace(channel, far="pipe") for channel in wait.channels)
        return replace(wait, channels=channels, semaphore=1, inferred=wait.kind == "lock" and draw(st.booleans()))

    def with_own_locks(reach, holder, threads):
        """A thread that is inside a `with` of a lock has that lock in its frame."""
        waiters = {each.tid for each in threads if each.wait.holder == holder.tid}
        return reach and replace(reach, threads=tuple(sorted({*reach.threads, *waiters})))

    job, processes = draw(jobs(with_libraries=True)), []
    for each in job.processes:
        reach = reaches([thread_.tid for thread_ in each.threads])
        threads = [
            replace(t, wait=with_objects(t.wait), reach=draw(reach), daemon=True, sought=True) for t in each.threads
        ]
        threads = [replace(t, reach=with_own_locks(t.reach, t, threads)) for t in threads]
        names = (*each.catches, *(name for name in ("TERM", "USR1") if draw(rarely)))
        handlers = tuple(Handler(name, draw(reach)) for name in names)
        alarm = Alarm(draw(st.sampled_from([10, 9000]))) if draw(rarely) else None
        processes.append(
            replace(each, threads=tuple(threads), catches=names, handlers=handlers, alarm=alarm, unwound=True)
        )
    return replace(job, processes=tuple(processes), observed=11 * job.stall)


def can_run(job, only_by_work=False):
    """Spread "can still run" until nothing changes. With `only_by_work`, it starts from the running threads alone."""
    tids = {each.pid: {thread.tid for thread in each.threads} for each in job.processes}
    able, wakers = set(), {}
    for each in job.processes:
        for thread_ in each.threads:
            wait = thread_.wait
            hears_alarm = thread_.tid == each.pid and each.catches and wait.kind not in ("mutex", "rwlock")
            is_live = wait.timed or wait.outside or wait.kind in FREE or any(c.outside for c in wait.channels)
            if wait.kind == "running" or (not only_by_work and (is_live or hears_alarm)):
                able.add(thread_.tid)
            sharers = [*wait.peers, *(peer for channel in wait.channels for peer in channel.peers)]
            if wait.holder or wait.kind == "child":
                wakers[thread_.tid] = {wait.holder, *wait.peers}
            else:
                own = [each.pid] * (wait.kind in (*OWNERLESS, "semaphore"))
                wakers[thread_.tid] = {tid for pid in (*sharers, *own) for tid in tids[pid]}
    while newly := {tid for tid, others in wakers.items() if others & able} - able:
        able |= newly
    return able


def gravity_of(found):
    return SAFE if found.why_nothing_ends_it else GRAVITY.get(found.verdict, SAFE)


def test_a_job_is_ended_only_if_no_path_leads_to_a_waker_and_always_if_nothing_is_live():
    seen = Counter()

    @seeded
    @given(jobs())
    def check(job):
        found, able = diagnose(job), can_run(job)
        seen[found.verdict] += 1
        if job.processes[0].pid in can_run(job, only_by_work=True):
            assert gravity_of(found) == SAFE
        elif job.processes[0].pid in able:
            assert gravity_of(found) < HUNG
        else:
            assert gravity_of(found) >= HUNG or (found.rule == "no-fault" and able)

    check()
    assert min(seen[verdict] for verdict in ("working", "idle", "stalled", "hung", "deadlocked")) >= 10


def each_thread(change):
    return lambda each, tid: replace(each, threads=tuple(change(t) if t.tid == tid else t for t in each.threads))


def without(kind):
    def remove(each, _):
        threads = tuple(replace(t, frames=tuple(f for f in t.frames if f.kind != kind)) for t in each.threads)
        return replace(each, threads=threads, blind=each.blind or kind == "python")

    return remove


LOSSES = [
    each_thread(lambda t: replace(t, wait=replace(t.wait, holder=None))),
    each_thread(lambda t: replace(t, wait=Wait("unknown"))),
    each_thread(lambda t: replace(t, wait=replace(t.wait, peers=(), outside=True))),
    each_thread(lambda t: replace(t, wait=replace(t.wait, channels=()))),
    without("python"),
    without("native"),
    lambda each, _: replace(each, gpu=Gpu()),
]
LOSSES_OF_PROGRESS = [
    each_thread(lambda t: replace(t, activity=Activity())),
    lambda each, _: replace(each, threads=()),
]
LOSSES_OF_REACH = [
    each_thread(lambda t: replace(t, reach=None)),
    each_thread(lambda t: replace(t, sought=False)),
    each_thread(lambda t: replace(t, daemon=None)),
    each_thread(lambda t: replace(t, wait=replace(t.wait, semaphore=0))),
    each_thread(
        lambda t: replace(t, wait=replace(t.wait, channels=tuple(replace(c, far="") for c in t.wait.channels)))
    ),
    lambda each, _: replace(each, handlers=each.handlers and tuple(Handler(h.signal) for h in each.handlers)),
    lambda each, _: replace(each, alarm=each.alarm and Alarm()),
]


@settings(seeded, max_examples=1500)
@given(jobs(with_libraries=True) | jobs_with_reach(), st.data())
def test_removing_evidence_never_makes_a_verdict_graver(job, data):
    """A job whose rest can no longer be seen may become `stalled`. One that works does not, while its work shows."""
    found = diagnose(job)
    for _ in range(3):
        victim = data.draw(st.sampled_from(job.processes))
        loss = data.draw(st.sampled_from(LOSSES + LOSSES_OF_PROGRESS + LOSSES_OF_REACH))
        lessened = loss(victim, victim.pid + data.draw(st.integers(0, 3)))
        job = replace(job, processes=tuple(lessened if each is victim else each for each in job.processes))
        job = replace(job, since_last_look=None) if data.draw(rarely) else job
        before, found = found, diagnose(job)
        if before.verdict == "working" and loss not in LOSSES_OF_PROGRESS:
            assert gravity_of(found) == SAFE
        else:
            assert gravity_of(found) <= max(gravity_of(before), ENDED_BY_KILL_AFTER)
