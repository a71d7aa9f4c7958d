# What launchers, log collectors and people put before a line. They are taken off one after another, in any order.
# `rank` and `source` keep interleaved processes apart.
- {name: Markdown quote or list, match: '(?:>+ ?|[-*] )'}
- {name: Open MPI, match: '\[\d+,(?P<rank>\d{1,7})\] ?<std(?:out|err)>: ?'}
- {name: PyTorch and torchrun, match: '\[(?:rank|default) ?(?P<rank>\d{1,7})\]: ?'}
- {name: MPICH and Horovod, match: '\[(?P<rank>\d{1,7})\](?:<std(?:out|err)>: ?| (?![-+] |(?:\d+ )?[Kk]illed\b))'}
- {name: srun --label, match: '(?P<rank>\d{1,7}):(?: |$)'}
- {name: kubectl --prefix, match: '\[pod/(?P<source>\S+)\] '}
- {name: 'a log level, which names no container', match: '(?:TRACE|DEBUG|INFO|SUCCESS|WARN(?:ING)?|ERROR|CRITICAL) \| ?'}
- {name: Docker Compose, match: '(?P<source>[A-Za-z][\w.-]*) \| ?'}
- {name: Ray, match: '\((?P<source>\S* ?pid=\d+)(?:, ip=\S+)?\) '}
- {name: journald and syslog, match: '(?:[A-Z][a-z]{2} \d+ [\d:.]{8,15}|\d{4}-[\d-]{5}T\S+) \S+ (?:kernel|(?P<source>[\w.-]+\[\d+\])): '}
- {name: Colab, match: '"?[A-Z][a-z]{2} \d+, \d{4}, [\d:]+(?: [AP]M)?"?[ ,][A-Z]+[ ,]'}
- {name: 'a timestamp, with the stream that Kubernetes adds', match: '\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+][\d:]{4,5})?\]?:? (?:std(?:out|err) [FP] )?'}
- {name: dmesg, match: '\[ ?\d+\.\d+\] '}
- {name: dmesg -H, match: '\[(?: ?\+\d+\.\d+|[A-Z][a-z]{2} ?\d\d? \d\d:\d\d)\] '}
- {name: dmesg -T, match: '\[[A-Z][a-z]{2} [A-Z][a-z]{2} [\d :]{10,12} \d{4}\] '}
- {name: docker build, match: '#\d+ \d+\.\d+ '}
