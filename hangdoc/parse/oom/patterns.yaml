# What programs print when memory runs out. docs/logs.md explains the fields.
# Patterns see a line without its prefixes and with single spaces. <SIZE> and the like stand for the terms below.

# Only lines that hold one of these, once lower-cased, and the lines that follow a match, are examined.
# Each is a word, which costs one pass over the whole log, and a pattern to follow it that sets routine uses aside.
triggers:
  alloc: '(?:ate\b|ating|ation of|ator|(?:ation)?_failed|(?<=bad_alloc)|(?<=to alloc)|(?<=errormemoryalloc))'
  memory: '(?:(?<=of.memory)|(?<=mb memory)|(?<=resource: memory)|(?<=shared memory)|(?<=low on memory)|(?<=cache memory)|error| limit|: usage| while| for the cache| on device)'
  oom: '(?<![a-z]oom)'
  kill: '(?:(?<!skill)ed|(?<=sigkill)| process)'
  exhausted: ''
  chunks: '(?: of size| by size|: \d[\d.]*[kmgt]?i?b)'
  exit: '(?:ed with)?\s?code'
  kernel: '(?:restarter|error| crashed|.{0,200} appears to have died)'
  available ram: ''
  dst tensor: ''
  cancelled at: ''
  in kv cache: ''
  write to file: ''

terms:
  SIZE: '(?<![\d,])\d[\d,]{0,30}(?:\.\d{0,12})?(?:e\+\d\d)?\s?(?:[KMGTPEk]i?B?|B|[bB]ytes)\b'
  INT: '\d{1,30}'
  DTYPE: '(?:float|double|half|bool|string|variant|resource|[a-z]+(?:8|16|32|64|128)(?:_e\w+)?)\b'
  # Where an exception's name may stand: not after `except`, nor in a string.
  RAISED: '(?:^|[\]:|>)-]\s|^E\s)(?:\w+\.){0,8}'

# A line that matches is quoted source code, advice, or the first line of hangdoc's own report.
ignore:
  - '^(?:EXITED|HUNG|STALLED|DEADLOCKED) .*\(pid \d+'
  - '^(?:-*> )?(?:\d+ )?(?:except\b|raise\b|(?:el)?if\b.*:$|assert\b|return\b|with\b.*:$|class\b|def\b|import\b|from \S+ import\b)'
  - '^(?:-*> )?(?:\d+ )?(?:#|[\w.]+(?<!Error)\(f?["'']|[\w.]+ = \(?f?["''])'
  - '^\S+\.py:\d+: \w+$'

# Between two exceptions, one of these says that the second comes from the first.
chained: 'During handling of the above|The above exception was the direct|Original (?:Traceback|stack trace)|Caught \w+ in '

# A presumed kill that follows one of these had another cause.
other_kill: 'CANCELLED AT \S+ DUE TO (?:TIME LIMIT|PREEMPTION|JOB REQUEUE|NODE FAILURE)'

# ResourceExhaustedError stands for these too. They follow it on its own line, or below the frames that define the op.
# TensorFlow 1 names only the file that it could not open or write.
other_shortage: 'No space left on device|Too many open files|(?:[Dd]isk )?[Qq]uota(?: exceeded)?|[Mm]essage larger than max|HTTP (?:response code )?429|(?<=Error: )(?:\.{0,2}/|\w+://|[A-Z]:\\)[^\s;]{1,200}$'

# The first that matches says what a line is. One failure prints at most one line of each stage, in the order
# allocator, kernel, exception; an echo repeats a failure that may already be known.
# A kill is `presumed` if other things than memory cause it too, and `first` if its library prints it once, before the rest.
# A warning `may_be_fatal` if nothing says that the program asks again, so that a log which ends on it has failed.
# An echo that `shares` a stage with TensorFlow takes over a failure that has printed only that stage's line.
reports:
  - library: ray
    stage: kill
    first: true
    match: 'killed due to the node running low on memory'
    example: 'ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.'
  - library: ray
    stage: kill
    match: '(?<!\d)(?P<workers>[1-9]\d{0,6}) Workers \(tasks / actors\) killed due to memory pressure'
    example: '2 Workers (tasks / actors) killed due to memory pressure (OOM), 0 Workers crashed due to other reasons'
  - library: ray
    stage: exception
    match: 'RayOutOfMemoryError: More than \d+% of the memory'
    example: 'RayOutOfMemoryError: More than 95% of the memory on node a is used (15.2 / 16.0 GB).'
  - library: cupy
    stage: exception
    device: GPU
    match: 'cupy\.cuda\.memory\.OutOfMemoryError: |Out of memory allocating [\d,]+ bytes \(allocated so far|out of memory to allocate \d+ bytes \(total'
    example: 'OutOfMemoryError: Out of memory allocating 4,096 bytes (allocated so far: 8,192 bytes).'
  - library: onnxruntime
    stage: exception
    match: 'Failed to allocate memory for requested buffer of size (?P<bytes><INT>)|BFCArena::.{0,200}Available memory of <INT> is smaller than requested bytes of (?P<rounded><INT>)'
    example: "Name:'/a/MatMul' Status Message: bfc_arena.cc:376 Failed to allocate memory for requested buffer of size 4096"
  - library: vllm
    stage: exception
    device: GPU
    match: '(?P<about><SIZE>) KV cache is needed|than the available KV cache memory|number of tokens that can be stored in KV cache|No available memory for the cache blocks'
    example: 'ValueError: (2.00 GiB KV cache is needed, which is larger than the available KV cache memory (1.50 GiB).'
  - library: vllm
    stage: exception
    device: GPU
    match: 'Free memory on device (?:\S+ )?\([\d.]+/(?P<limit><SIZE>)\) on startup is less than desired GPU memory utilization \([\d.]+, (?P<about><SIZE>)'
    example: 'ValueError: Free memory on device (3.5/24.0 GiB) on startup is less than desired GPU memory utilization (0.9, 21.6 GiB).'
  # A page that /dev/shm cannot supply raises SIGBUS.
  - library: shm
    stage: echo
    presumed: true
    match: 'worker \(pid \d+\) is killed by signal: Bus error|caused by insufficient shared memory|unable to (?:write to file </torch_|allocate shared memory)|Error while creating shared memory segment'
    example: 'RuntimeError: DataLoader worker (pid 41) is killed by signal: Bus error.'
  - library: tensorflow
    stage: warning
    match: '(?:Allocator \((?P<allocator>[^)]{1,80})\) r|\bR)an out of memory trying to allocate (?P<about><SIZE>)(?: with freed_by|\. The caller)'
    example: Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.00GiB with freed_by_count=0. The caller indicates that this is not a failure
  - library: tensorflow
    stage: warning
    match: 'Allocation of (?P<bytes><INT>) exceeds \d+% of (?:free )?system memory'
    example: Allocation of 4000000000 exceeds 10% of free system memory.
  # After either of these two, the allocator asks again for less.
  - library: tensorflow
    stage: warning
    device: CPU
    match: '(?:failed to alloc(?:ate)?(?=.{1,60} on host)|could not allocate pinned host memory of size:) (?:<SIZE> \()?(?P<bytes><INT>)(?: bytes\)? on host|$)'
    example: 'failed to alloc 1073741824 bytes on host: CUDA_ERROR_OUT_OF_MEMORY: out of memory'
  - library: tensorflow
    stage: warning
    match: 'failed to alloc(?:ate)? (?:<SIZE> \()?(?P<bytes><INT>)(?: bytes\)? (?:from device|unified memory)|$)'
    example: 'failed to allocate 1.00G (1073741824 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY: out of memory'
  - library: tensorflow
    stage: allocator
    match: 'Allocator \((?P<allocator>[^)]{1,80})\) ran out of memory|\bRan out of memory trying to allocate'
    example: Allocator (GPU_0_bfc) ran out of memory trying to allocate 1.00GiB (rounded to 1073741824)requested by op MatMul
  - library: tensorflow
    stage: allocator
    match: '(?P<allocator>gpu_async_\d+) cuMemAllocAsync failed to allocate (?P<bytes><INT>) bytes'
    example: 'gpu_async_0 cuMemAllocAsync failed to allocate 4096 bytes: CUDA error: out of memory (CUDA_ERROR_OUT_OF_MEMORY)'
  # Successful runs print these too, for empty tensors.
  - library: tensorflow
    stage: warning
    match: '(?:tried|Request) to allocate (?P<bytes>0) bytes$'
    example: tried to allocate 0 bytes
  - library: tensorflow
    stage: kernel
    match: '(?:op_kernel\.cc:\d+\]|OP_REQUIRES failed at).{0,200}(?:RESOURCE_EXHAUSTED|Resource exhausted): .{0,200}(?:OOM|[Mm]emory|alloc)'
    example: 'OP_REQUIRES failed at cast_op.cc:1 : RESOURCE_EXHAUSTED: OOM when allocating tensor with shape[2,3] and type float'
  - library: tensorflow
    stage: exception
    match: '<RAISED>ResourceExhaustedError(?:$|:)'
    example: 'tensorflow.python.framework.errors_impl.ResourceExhaustedError: Graph execution error:'
  # TensorFlow 1 prints its error again below the frames that define the op.
  - library: tensorflow
    stage: echo
    match: '<RAISED>ResourceExhaustedError \(see above for traceback\)'
    example: 'ResourceExhaustedError (see above for traceback): OOM when allocating tensor with shape[2,3]'
  - library: xla
    stage: exception
    match: '<RAISED>(?:Xla|Jax)?(?:Runtime|Value)Error: .{0,200}(?:RESOURCE_EXHAUSTED|Resource exhausted):.{0,200}(?:[Mm]emory|alloc)'
    example: 'jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4096 bytes.'
  - library: tensorflow
    stage: echo
    match: '(?:OOM|oom) when allocating (?:temporary )?tensor (?:with|of)|failed to allocate memory(?:$| \[Op:)|Dst tensor is not initialized'
    example: '(1) RESOURCE_EXHAUSTED: OOM when allocating tensor with shape[2,3] and type float'
  - library: xla
    stage: echo
    shares: allocator
    match: 'memory while trying to allocate \d|Out of memory allocating \d|Failed to allocate request for \d|Ran out of memory in memory space \w'
    example: 'Execution of replica 0 failed: RESOURCE_EXHAUSTED: Out of memory allocating 4096 bytes.'
  - library: paddle
    stage: echo
    shares: exception
    match: 'Out of memory error on (?P<device>GPU \d+)\. Cannot allocate (?P<about><SIZE>) memory'
    example: 'Out of memory error on GPU 0. Cannot allocate 2.000000GB memory on GPU 0, available memory is only 1.500000GB.'
  - library: pytorch
    stage: exception
    match: '(?:CUDA|HIP|[XN]PU|MPS backend) out of memory(?:\. Tried to allocate| \(MPS)|<RAISED>(?:Runtime|OutOfMemory)Error: (?:CUDA|HIP|[XN]PU) out of memory|torch\.(?:cuda\.)?OutOfMemoryError(?:$|: )'
    example: 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.'
  - library: pytorch
    stage: exception
    match: '(?P<allocator>DefaultCPUAllocator): (?:can.t allocate|not enough) memory: you tried to allocate (?P<bytes><INT>) bytes'
    example: "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes. Error code 12"
  - library: cuda
    stage: echo
    match: '(?:[:(=]| -|\bwith(?: error)?|\breturned)\s?(?P<allocator>CU[A-Z]+)_STATUS_(?:INTERNAL_ERROR_\w+_)?ALLOC(?:ATION)?_FAILED'
    example: 'failed to create cublas handle: CUBLAS_STATUS_ALLOC_FAILED'
  - library: cuda
    stage: exception
    match: 'Error\b.{0,100}(?i:cuda).{0,200}(?:out of memory|OUT_OF_MEMORY|ErrorMemoryAllocation)|(?i:cuda (?:runtime )?(?:error|failure))\W.{0,40}out of memory'
    example: 'RuntimeError: CUDA error: out of memory'
  - library: cuda
    stage: warning
    may_be_fatal: true
    match: ': CUDA_ERROR_OUT_OF_MEMORY'
    example: 'failed to create a stream: CUDA_ERROR_OUT_OF_MEMORY: out of memory'
  - library: python
    stage: exception
    match: '<RAISED>(?:_?Array|Arrow|OutOf)?MemoryError(?:$|:)|Unable to allocate (?:<SIZE> for an )?array with shape \(\d|\[Errno 12\] Cannot allocate memory'
    example: MemoryError
  - library: c++
    stage: exception
    match: '(?:instance of .|what\(\): |Error: |exception of type )(?:std::bad_alloc|St9bad_alloc)'
    example: terminate called after throwing an instance of 'std::bad_alloc'
  - library: kernel
    stage: kill
    first: true
    match: 'invoked oom-killer: '
    example: 'python invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0'
  - library: kernel
    stage: kill
    match: '[Oo]ut of memory.{0,40}: Kill(?:ed)? process \d|Killed process \d+ \(.{1,40}\),? (?:UID \d+, )?total-vm|oom-kill:constraint='
    example: 'Out of memory: Killed process 41 (python) total-vm:900kB, anon-rss:800kB, file-rss:0kB'
  - library: systemd
    stage: kill
    match: 'killed by the OOM killer|Failed with result .oom-kill|systemd-oomd killed \d'
    example: "train.service: Failed with result 'oom-kill'."
  - library: slurm
    stage: kill
    match: 'Detected \d+ oom[-_]kill events?|tasks? [\d,-]+: Out Of Memory|[Ee]xceeded (?:job|step) memory limit|exceeded memory limit \(\d|State: OUT_OF_MEMORY'
    example: 'slurmstepd: error: Detected 1 oom_kill event in StepId=7.0. Some of the step tasks have been OOM Killed.'
  - library: kubernetes
    stage: kill
    match: '\bOOMKilled\b(?!"?: false)'
    example: 'Reason: OOMKilled'
  - library: kubelet
    stage: kill
    match: 'node was low on resource: memory'
    example: 'The node was low on resource: memory. Container train was using 4096Ki, which exceeds its request of 0.'
  - library: launcher
    stage: kill
    presumed: true
    match: '(?i:exit(?:ed with)?\s?code\s?:?\s?(?:137|-9)\b)|(?:killed by|on|with) signal:? (?:9\b|Killed|SIGKILL)|died with <Signals.SIGKILL|\bSIGKILL\(-9\)|tasks? [\d,-]+: Killed'
    example: 'RuntimeError: DataLoader worker (pid 41) is killed by signal: Killed.'
  - library: shell
    stage: kill
    presumed: true
    first: true
    match: '(?:^|[\]:|] |[\]%\d]|/step)Killed(?:: 9)?$|: line \d+: (?P<pid>\d+) Killed\b|^\[\d+\][-+]? (?:\d+ )?[Kk]illed\b|^zsh: killed\b'
    example: Killed
  - library: jupyter
    stage: kill
    presumed: true
    first: true
    match: 'KernelRestarter: restarting kernel'
    example: 'KernelRestarter: restarting kernel (1/5), keep random ports'
  - library: jupyter
    stage: kill
    presumed: true
    match: 'kernel (?:for .{1,200} )?appears to have died|Kernel crashed while executing|DeadKernelError: '
    example: The kernel for train.ipynb appears to have died.
  - library: jupyter
    stage: kill
    match: 'session crashed after using all available RAM|notebook tried to allocate more memory than is available'
    example: Your session crashed after using all available RAM.

# All that match add to a failure: on its own line, or on the lines after it.
facts:
  - 'trying to allocate (?P<about><SIZE>)(?: \(rounded to (?P<rounded><INT>)\))?'
  - 'tensor (?:with|of) shape\s?\[(?P<shape>[\d, ]*)\](?: and type (?P<dtype><DTYPE>))?'
  - ' on /\S*device:(?P<device>\w+:\d+) by allocator (?P<allocator>\w+)'
  - 'requested by op (?P<op>[\w/.-]+)'
  - 'Detected at node [''"]?(?P<op>[\w/.-]+)[''"]? defined at'
  - '\[Op:(?P<op>(?!__inference)\w+)\]'
  - '\[\[(?:Node: |\{\{node |node )(?P<op>[\w/.-]+)[ }]'
  - '\[\[(?:Node: |\{\{node |node )\S+ (?:\(defined at [^)]*\) )?= (?P<op_type>\w+)\['
  - 'memory (?:while trying to allocate|allocating) (?:(?P<bytes>\d[\d,]{0,30}) bytes|(?P<about><SIZE>))'
  - 'Attempting to (?:allocate|reserve) (?P<about><SIZE>)'
  - 'Failed to allocate request for <SIZE> \((?P<bytes><INT>)B\)'
  - 'Used (?P<program><SIZE>) of (?P<limit><SIZE>) [hv]'
  - '^total allocation: (?P<program><SIZE>)'
  - '^preallocated temp allocation: (?P<scratch><SIZE>)'
  - '^(?:\d+\. )?Size: (?P<buffer><SIZE>)'
  - '^Shape: (?P<buffer_shape>\w+\[[\d,]*\])'
  - '^Operator: .*source_file="[^"]*?(?P<buffer_file>[^"/]*)" source_line=(?P<buffer_line>\d+)'
  - 'allocated so far: (?P<in_use><SIZE>)(?:, limit set to: (?P<limit><SIZE>))?'
  - 'out of memory to allocate (?P<bytes><INT>) bytes \(total (?P<in_use><SIZE>)'
  - 'node\. Name:''(?P<op>[^'']{1,200})'''
  - 'available KV cache memory \((?P<device_free><SIZE>)'
  - 'available memory is only (?P<device_free><SIZE>)'
  - 'MPS allocated: (?P<in_use><SIZE>), other allocations: (?P<others><SIZE>), max allowed: (?P<limit><SIZE>)'
  - 'name=(?P<task>[^,]{1,100}), pid=(?P<pid>\d+), memory used=(?P<victim><SIZE>)'
  - 'was (?P<in_use><SIZE>) / (?P<limit><SIZE>) \(0\.'
  - 'Container (?P<container>[\w-]+) was using (?P<victim><SIZE>)'
  - 'Tried to allocate (?:more than )?(?P<about><SIZE>)'
  - '\((?P<device>GPU \d+); (?P<limit><SIZE>) total capacity; (?P<in_use><SIZE>) already allocated; (?P<device_free><SIZE>) free;'
  - '(?P<pool><SIZE>) reserved in total|(?P<idle><SIZE>) cached\)'
  - '(?P<device>GPU \d+) has a total capac\w+ of (?P<limit><SIZE>)(?: of which (?P<device_free><SIZE>) is free|\. )'
  - '(?P<in_use><SIZE>) is allocated by PyTorch,.{0,200} and (?P<idle><SIZE>) is reserved by PyTorch but unallocated'
  - '(?P<allowed><SIZE>) allowed;'
  - 'Unable to allocate (?:(?P<about><SIZE>) for an )?array with shape \((?P<shape>[\d, ]*)\)(?: and data type (?P<dtype>[a-z]+(?:8|16|32|64|128)|bool)\b)?'
  - 'memory: usage (?P<in_use><SIZE>), limit (?P<limit><SIZE>), failcnt'
  - 'Kill(?:ed)? process (?P<process>\d+ \(.{1,40}?\)+)'
  - 'Killed process .{0,100}anon-rss:(?P<in_use><SIZE>)'
  - 'oom[-_]kill event.* in (?:StepId=|step )(?P<step>\d+\.\w+)'
  - '^(?P<held><SIZE>) from (?P<holder>\S+)$'

# The lines of the BFC allocator's dump. The first that matches counts.
dump:
  - '\b(?:InUse|Chunk) at (?:0x)?[0-9a-fA-F]+ (?:next \d+ )?of size (?P<used_chunk><INT>)'
  - '\bFree at (?:0x)?[0-9a-fA-F]+ (?:next \d+ )?of size (?P<free_chunk><INT>)'
  - '\b(?P<count><INT>) Chunks of size (?P<each><INT>) totalling'
  - '\bBin \(\d+\): Total Chunks'
  - '\b(?P<listing>Bin for) <SIZE> was '
  - '(?P<listed>Summary of in-use Chunks)'
  - 'Sum Total of in-use chunks: (?P<sum_in_use><SIZE>)'
  - '(?:total_region_allocated_bytes_|Total bytes in pool): (?P<pool><INT>) memory_limit_: (?P<pool_limit><INT>) '
  - 'largest free chunk[\w ]*? (?P<largest_free><SIZE>), .*pool size (?P<pool><SIZE>), pool limit (?P<pool_limit><SIZE>)'
  - '(?<!\w)Limit: (?P<limit><SIZE>|<INT>)$'
  - '(?<!\w)InUse: (?P<in_use><SIZE>|<INT>)$'

# Printed at start-up, and the only limit there is when the dump is left out.
device_limit: 'device:(?P<device>GPU:\d+) with (?P<limit>\d{1,9} MB) memory'

# Each library's name for a type: ours, and its bytes.
dtypes:
  float: [float32, 4]
  double: [float64, 8]
  half: [float16, 2]
  bool: [bool, 1]
