library: horovod
packages: [horovod]
distributions: horovod
variables: 'HOROVOD_\w+'
tracker: {repository: horovod/horovod, priority: 80, frames: '/horovod/|!horovod::'}
roles:
  collective: [{frames: '/horovod/\w+/mpi_ops\.py:'}]
  launcher: [{frames: '/horovod/runner/launch\.py:run_commandline$'}]
