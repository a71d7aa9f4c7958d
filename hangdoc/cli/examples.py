"""The examples that end each command's `--help`: command lines, each with what it does."""

EXAMPLES = {
    "run": {
        "hangdoc run -- python train.py": "end the job if it hangs, and say why",
        "hangdoc run -- pytest": "fail a test that hangs, and go on with the others",
        "hangdoc run --kill-after auto --restarts 3 -- python train.py": "also end an overdue step, and start again",
        "hangdoc run --no-kill --stall 5m -- python train.py": "only report, after five minutes without progress",
    },
    "attach": {
        "hangdoc attach 7492": "say what process 7492 and its children wait for",
        "hangdoc attach --stall 30 --kill 7492": "observe it for 30 s, and end it if it is hung",
    },
    "watch": {
        "hangdoc watch 7492": "watch a running job until it ends, and end it if it hangs",
        "hangdoc watch --framework pytorch --no-kill": "report every PyTorch job on this machine that hangs",
    },
    "status": {"hangdoc status --format json": "give a script the daemon's jobs"},
    "analyze": {
        "hangdoc analyze slurm-1234.out": "find the memory failure or the timeout in a log",
        "py-spy dump --pid 7492 | hangdoc analyze -": "diagnose another tool's stack dump",
    },
    "report": {
        "hangdoc report": "print the newest incident as Markdown",
        "hangdoc report --format brief": "print its cause, place and fix as a small JSON object",
        "hangdoc report --list": "list what hung, what it cost and what was done",
        "hangdoc report --list --format html": "print the same as a page that links to the reports",
    },
    "doctor": {
        "hangdoc doctor": "check this machine",
        "hangdoc doctor --notify jsons://example.com/hook": "also send a trial message to a webhook",
    },
    "gdb-script": {
        'gdb -p 7492 -ex "source $(hangdoc gdb-script)"': "stop process 7492 in gdb, with hangdoc's commands"
    },
    "completion": {"source <(hangdoc completion bash)": "complete commands and options in this shell"},
    "signatures": {
        "hangdoc signatures show thread-died": "print a signature, with its remedy",
        "hangdoc signatures check my-hang.yaml": "check a signature of your own against its example",
    },
}
