"""Generate jobs whose truth is known, and see what hangdoc makes of them: `python -m tests.generator --help`.

A seed picks a recipe from `ingredients/`. A recipe gives a healthy program, and a hung twin that has lost its waker.
To add a way of waiting or waking, add a table there and check it with `--bare`. That changes what every seed means.
"""
