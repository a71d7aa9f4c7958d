"""Generate jobs whose truth is known, and see what hangdoc makes of them: `python -m tests.generator --help`.

A seed picks a recipe from `ingredients/` for a job that is healthy, has lost its waker, or has a planted fault.
To add a way of waiting, waking or failing, add a table there and check it with `--bare`. That changes what seeds mean.
"""
