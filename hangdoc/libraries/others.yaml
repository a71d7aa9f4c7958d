# The libraries of which only names are known. One gets a file of its own once there is more to say.
library: others
packages:
  [accelerate, anyio, boto3, botocore, datasets, fasteners, filelock, fsspec, h5py, httpcore, httpx, huggingface_hub,
   lightgbm, loguru, numba, numpy, pandas, PIL, polars, requests, scipy, sklearn, sqlalchemy, threadpoolctl,
   transformers, triton, xgboost]
distributions: accelerate|numpy|transformers
variables: 'MKL_\w+|SLURM_(JOB_ID|NTASKS|NNODES|PROCID)'
