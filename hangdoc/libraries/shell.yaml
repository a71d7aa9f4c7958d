# Shells, and the other programs that only run a command.
library: shell
roles:
  shell: [{program: '^(sh|bash|dash|ash|zsh|ksh|csh|tcsh|fish)$'}]
  launcher:
    - program: '^(sh|bash|dash|ash|zsh|ksh|csh|tcsh|fish)$'
    - program: '^(xargs|parallel|make|time|timeout|uv|sudo|tini|dumb-init|docker-init)$'
