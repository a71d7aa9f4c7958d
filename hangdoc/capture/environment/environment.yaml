# What a report keeps of the job's surroundings. Both are patterns for a whole name.

# As their `.dist-info` folders spell them, in lower case.
packages:
  - 'tensorflow(_(cpu|gpu|rocm|aarch64|io|text|addons|datasets))?|tf_nightly(_cpu|_gpu)?|(tf_)?keras(_nightly)?'
  - 'torch|jax|jaxlib|numpy|protobuf|grpcio|horovod|mpi4py|ray|deepspeed|(pytorch_)?lightning|transformers|accelerate'
  - 'nvidia_(cuda_runtime|cudnn|nccl)(_cu\d+)?'

# No other variable is kept. Terraform's begin with TF_ too.
variables:
  - '(?!TF_(VAR|CLI|TOKEN|CLOUD)_)(TF|XLA|JAX|KERAS|NCCL|GLOO|HOROVOD|PYTORCH|OMP|KMP|GOMP|MKL|OPENBLAS|MALLOC)_\w+'
  - 'TORCH_(NCCL|DISTRIBUTED|CUDA)\w*|(CUDA|NVIDIA|HIP)_VISIBLE_DEVICES|CUDA_(LAUNCH_BLOCKING|MODULE_LOADING|DEVICE_ORDER)'
  - 'GRPC_(ENABLE_FORK_SUPPORT|POLL_STRATEGY)|TOKENIZERS_PARALLELISM|LD_PRELOAD|PYTHON(UNBUFFERED|FAULTHANDLER|_GIL)'
  - '(LOCAL_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|SLURM_(JOB_ID|NTASKS|NNODES|PROCID)'
