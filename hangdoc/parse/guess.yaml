# The everyday words for a lack of memory or a hang, for programs whose own messages hangdoc does not know.
# docs/logs.md says when they are used. Patterns ignore case, and see a line without its prefixes.
# The first entry that matches a line says what it is. Examples are invented, and the tests read them.

terms:
  TIMED_OUT: '\btime[ds][ -]out\b|timeouterror\b(?![),])|deadline[ _]exceeded|\btimeout (?:error|after|expired|exceeded|occurred|reached|waiting|while)\b|(?:exceeded|reached|more than|\bhit) (?:\w+ ){0,2}timeout\b|: (?:\w+ ){1,3}timeout\W{0,3}$'
  MEMORY: '(?:memory|mem|v?ram)(?![a-z])'

# A line that matches reports nothing: it is a frame, a statement or a setting.
not_a_report: '^File "|^#\d|^at \w|^[\w.]{1,80} ?\(.*[),]$|^[\w.]{1,80} ?=|^["''](?!\w+["'']: ).*["''][,)]?$|\{\w*\}|%[sd]\b'

# Words that come after one of these, in the same sentence, are advice or a prediction.
hedge: '\b(?:if|may|might|could(?! ?n.?t)|can(?! ?not|.t)|would|will|avoid\w*|prevent\w*|risk\w*|in case|unless|otherwise|possibl\w*|potential\w*|such as|e\.g|without|no)\b(?:(?![.!;:] ).)*$'

# A line that tells of a lack of memory and also says one of these is about a request that the program does without.
harmless: '(?<!not )\b(?:benign|harmless|non-?fatal)\b|\bnot (?:an? )?(?:failure|error|problem|fatal)\b|\b(?:safely|can be|safe to) ignore|\bfall(?:ing|s)? back (?:to|on)\b|\b(?:skipping|retrying|continuing)\b|\bwill (?:retry|try again|continue)\b'

memory:
  - severity: kill
    match: '\b(?:kill|terminat)\w*.{0,80}\b<MEMORY>.{0,60}\b(?:limit|exceed)|\bexceed\w*.{0,30}\b<MEMORY> (?:usage )?(?:limit|budget|quota).{0,60}\b(?:kill|terminat|restart)|\boom[ _-]kill(?:ed)?\b(?!\W{1,3}(?:0|false))|\boom\b.{0,40}\bvictim'
    examples:
      - 'scheduler: task 7 was terminated at its memory limit'
      - 'Runner exceeded its memory budget; restarting it'
  - severity: error
    match: >-
      (?:out[ _-]?of[ _-]?|\b(?:not (?:have )?enough|insufficient|not sufficient)[ _])(?:(?:free|available|device|host|system|physical|virtual|shared|video|heap|[gcntx]pu|cuda)[ _-]?){0,2}<MEMORY>|\b<MEMORY> (?:is |was |has been )?(?:exhausted|insufficient|not enough)|\b(?:<MEMORY> (?:limit|pool) exceeded|exceed(?:s|ed) (?:\w+ ){0,3}<MEMORY>(?! \w+ of))|object store (?:because it )?is full|paging file is too small
    examples:
      - 'E0301 arena.cc:88] upload failed: out of device memory'
      - 'lab.EngineError: status=ENGINE_OUT_OF_MEMORY'
      - 'RuntimeError: There is not enough free memory for the index.'
      - 'fatal: memory exhausted'
  - severity: error
    match: >-
      (?:\bfail(?:ed|s|ure)? to|\bcould ?n.?t|\bcan ?not|\bcan.t|\bunable to|\berror(?: in| while)?) (?:cuda )?(?:re|m|c)?alloc(?:ate|ating)?\b(?!.{0,30}\b(?:static TLS|port|address|ip|node|resources?|device|thread|tty|pty|descriptor|id)s?\b(?! memory))|(?:(?<!\bs)(?<!\bf)alloc|allocation)(?:\b|_).{0,40}?(?<![a-z])fail(?:ed|ure)\b|\bbad[ _]alloc(?:ation)?\b|\bto allocate .{1,60} (?:greater|larger|more) than
    examples:
      - 'lab.StoreError: could not allocate a page of 4096 bytes'
      - 'table.c:12: calloc of 4096 bytes failed'
      - 'lab.PlanError: PLAN_ALLOC_FAILED'

# Whose memory it is. The first that matches counts.
devices:
  CPU: '\bhost\b|hostalloc|mallochost|pinned|\bcpu\b|system memory|\bram\b'
  GPU: 'gpu|cuda(?!\w*\.py)|\bcu(?:fft|blas|dnn|solver|sparse|rand)|device[ _]mem|\bhip|vram|video memory|\bmetal\b|opencl|vulkan'
request: '(?:alloc\w*|request\w*|size)(?:(?!free|avail|total|limit)\D){1,40}(?P<size>\d[\d,]{0,30}(?:\.\d{1,12})? ?(?:[KMGT]i?B|bytes))\b'

# A download that times out is no hang between a job's processes.
outside: 'https?://|HTTPS?Connection|urllib|requests\.|httpx\.|aiohttp\.'

# Each `finding` is an entry of diagnose/collectives/advice.yaml. A line needs both `match` and `about`.
# Healthy jobs print a `waiting` one too, so it counts only if the log goes no further.
hangs:
  - finding: gpu-timed-out
    match: '\bgpu (?:hang|hung|lockup)\b|launch timed out|(?:NVRM|amdgpu)\b.*(?:timed out|timeout)'
    examples: ['runtime: queue 3 was reset after a GPU hang']
  - finding: loader-timed-out
    match: '<TIMED_OUT>'
    about: '\bdata ?loader\b(?!\.py)'
    examples: ['RuntimeError: the data loader timed out after 20 s']
  - finding: peer-timed-out
    match: '<TIMED_OUT>'
    about: 'rendezvous(?! of RPC)|\bc10d\b|tcpstore|process group init|init_process_group|(?:task|worker|rank|node|peer|client)s? to (?:start|join|connect|register)'
    examples: ['lab.LaunchError: timed out while waiting for 2 workers to join']
  - finding: collective-seems-timed-out
    match: '<TIMED_OUT>|error waiting (?:on|for|in)'
    about: 'collective|barrier|all[_ -]?(?:reduce|gather|to[_ -]?all)|reduce[_ -]?scatter|\b[a-z]{1,3}ccl|\bgloo|\bmpi|(?:remote|other|peer) rank'
    examples: ['comm.cc:9] all_gather 12 timed out after 600 s']
  - finding: worker-fell-silent
    match: '\b(?:missed|lost|failed to) (?:\w+ ){0,2}heartbeats?\b|heartbeat (?:\w+ )?(?:timed out|timeout\b(?! ?[=:]))'
    examples: ['monitor: node 3 has missed 5 heartbeats']
  - finding: worker-timed-out
    match: '<TIMED_OUT>|(?:watchdog|worker) timeout\b(?! ?[=:])'
    about: '\b(?:worker|rank|peer|rpc|engine|actor|watchdog)s?\b|channel'
    examples: ['lab.CallError: the call to worker 2 timed out']
  - finding: worker-timed-out
    waiting: true
    match: '\b(?:process|worker|rank)(?:es|s)? (?:is|are) (?:hanging|stuck)|\bno .{1,60} (?:found|received) in \d+ ?s'
    about: '\b(?:process|worker|rank|broadcast)'
    examples: ['queue.py:7] No answer from the workers was received in 60 seconds.']
  - finding: peers-awaited
    waiting: true
    match: '\bstill waiting (?:for|on)\b|\bwaiting (?:for|in|on)\b'
    about: 'barrier|rendezvous|(?:response|reply) from (?:worker|rank|peer|task)|(?:task|worker|rank|node|peer)s? to (?:join|connect|register)'
    examples: ['launcher: waiting for 2 more ranks to join']
