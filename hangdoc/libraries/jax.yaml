library: jax
packages: [jax, jaxlib]
distributions: jax|jaxlib
variables: 'JAX_\w+'
tracker: {repository: jax-ml/jax, priority: 50, frames: '/(jax|jaxlib)/|^(xla_extension|libjax)', logged_as: xla}
roles:
  framework: [{frames: '/(jax|jaxlib)/[^:\n]*\.py:'}]
  collective: [{frames: '/multihost_utils\.py:'}]
  rendezvous: [{frames: 'DistributedRuntime\w*Client::Connect|/jax/_src/distributed\.py:initialize$'}]
