# Open MPI and MPICH, and mpi4py over them.
library: MPI
packages: [mpi4py]
distributions: mpi4py
roles:
  collective: [{frames: '!P?MPI_(Allreduce|Allgatherv?|Alltoallv?|Barrier|Bcast|Reduce|Gatherv?|Scatterv?|Recv|Mprobe|Wait(all)?)$'}]
  rendezvous: [{frames: '!P?MPI_Init'}]
  launcher: [{program: '^(mpirun|mpiexec|orterun|orted|prterun|prted|hydra_pmi_proxy|mpirun\.openmpi|mpiexec\.hydra)$'}]
