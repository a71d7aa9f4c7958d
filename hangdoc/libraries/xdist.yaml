# pytest-xdist. Its controller only waits for its workers, and each of those is judged alone.
library: xdist
roles:
  launcher: [{at: '/xdist/dsession\.py:loop_once$'}]
  by-design: [{at: '/xdist/remote\.py:get$'}]
