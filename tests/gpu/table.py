"""The cases of `scripts/test --gpu`, and what hangdoc must do with each."""

from typing import NamedTuple

DEFAULTS = ("--stall", "3")
KILL_AFTER = ("--stall", "3", "--kill-after", "6")
KILL_AFTER_AUTO = ("--stall", "3", "--kill-after", "auto")
ON_A_DEVICE = ("gpu-stall", "overdue-step")


class Case(NamedTuple):
    program: str
    """A file of tests/programs/gpu, and its arguments. The last names the case, and begins with `hang_` or `ok_`."""
    options: tuple = KILL_AFTER
    needs: tuple = ("torch",)
    """The packages that the job imports."""
    ranks: int = 0
    """The number of processes that torchrun starts, if it is used."""
    verdicts: tuple = ("deadlocked", "hung", "stalled")
    """A job that is to be `exited` kills itself, and hangdoc ends what it leaves. All others end with status 124."""
    families: tuple = ()
    """If there are any, the first finding is of one of them."""
    names: str = ""
    """Words that the findings, the line on the ranks or the list of leftovers must hold."""
    needs_card: bool = False
    """If not, it shows the same with DEVICE=cpu."""
    limit: str = ""
    """A limit of hangdoc's for which this case is known to fail."""

    @property
    def name(self):
        return "-".join(self.program.split()[1:])

    @property
    def hangs(self):
        return self.program.split()[-1].startswith("hang_")


def in_each_framework(case, **more):
    return [Case(f"cases.py {each} {case}", needs=(each,), **more) for each in ("torch", "jax", "tensorflow")]


# The cases of one batch run side by side. They are sorted so that none keeps a card busy that another needs idle.
BATCHES = {
    "idle": [
        *in_each_framework("hang_exit_after_oom", verdicts=("hung",), families=("shutdown-join", "teardown")),
        Case("on_the_host.py hang_oom_exit_beside_nccl", DEFAULTS, ranks=1, names="read_ahead"),
        Case("on_the_host.py hang_oom_in_feeder", DEFAULTS, names="read_ahead"),
        Case("with_jax.py hang_oom_in_jax_feeder", DEFAULTS, ("jax",), names="read_ahead"),
        Case("on_the_host.py hang_keras_oom_exit", DEFAULTS, ("torch", "keras"), names="read_ahead", needs_card=True),
        Case("on_the_host.py hang_hook_needs_lock", DEFAULTS, names="note_gradient", needs_card=True),
        Case("on_the_host.py hang_loader_worker", DEFAULTS, names="__getitem__"),
        Case("on_the_host.py hang_after_compile", DEFAULTS, names="hang_after_compile"),
        Case("on_the_host.py hang_callback_needs_lock", names="store_result", needs_card=True),
        Case("on_the_host.py hang_stream_awaits_value", families=ON_A_DEVICE, needs_card=True),
        Case("on_the_host.py hang_lightning_hook", needs=("torch", "lightning"), names="on_train_epoch_end"),
        Case("on_the_host.py hang_orphan_keeps_card", DEFAULTS, verdicts=("exited",), names="serve_parent"),
        Case("on_the_host.py ok_sleeps", KILL_AFTER_AUTO),
        Case("on_the_host.py ok_waits_for_timer", DEFAULTS),
    ],
    "spinning": [
        *in_each_framework("hang_endless_kernel", verdicts=("stalled",), families=ON_A_DEVICE, needs_card=True),
        Case("on_the_card.py hang_kernel_spins", families=ON_A_DEVICE, needs_card=True),
        Case("on_the_card.py hang_kernel_spins_in_thread", families=ON_A_DEVICE, needs_card=True),
        Case(
            "on_the_card.py hang_kernel_spins_at_once",
            families=ON_A_DEVICE,
            needs_card=True,
            limit="with no pace yet, a kernel that spins is not told from one that works",
        ),
        Case("with_jax.py hang_solver_meets_nan", needs=("jax",), names="hang_solver_meets_nan", needs_card=True),
    ],
    "ranks": [
        Case("cases.py torch hang_skipped_collective", ranks=2, families=("queue-stall",)),
        Case("two_ranks.py hang_rank_starves", ranks=2, names="rank 1 finished"),
        # gloo raises an error where the ranks' sizes differ, and records no receive.
        Case("two_ranks.py hang_rank_drops_batch", ranks=2, names="different calls", needs_card=True),
        Case("two_ranks.py hang_one_rank_reduces", ranks=2, names="different calls", needs_card=True),
        Case("two_ranks.py hang_both_receive", ranks=2, names="recv"),
        Case("two_ranks.py hang_barrier_after_oom", ranks=2, names="different calls"),
    ],
    "long steps": [
        Case("on_the_card.py ok_evaluates", KILL_AFTER_AUTO),
        Case("on_the_card.py ok_kernel_works_long", KILL_AFTER_AUTO, needs_card=True),
        Case("with_jax.py ok_long_compiled_loop", KILL_AFTER_AUTO, ("jax",)),
        Case("two_ranks.py ok_one_rank_evaluates", KILL_AFTER_AUTO, ranks=2),
    ],
    "working": [
        *in_each_framework("ok_goes_on_after_oom"),
        *in_each_framework("ok_one_long_kernel"),
        *in_each_framework("ok_short_kernels"),
        Case("cases.py torch ok_late_for_collective", ranks=2),
        Case("on_the_card.py ok_waits_for_callback", DEFAULTS, needs_card=True),
    ],
}
CASES = [case for batch in BATCHES.values() for case in batch]
