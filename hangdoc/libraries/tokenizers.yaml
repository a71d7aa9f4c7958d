library: tokenizers
packages: [tokenizers]
variables: TOKENIZERS_PARALLELISM
ways_round: {fork-unsafe: Set TOKENIZERS_PARALLELISM=false.}
