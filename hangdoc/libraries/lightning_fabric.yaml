# Lightning's launcher, which ends every rank once one has failed.
library: lightning_fabric
bystanders:
  - id: lightning-fabric-observer
    idle: checks that the other ranks live
    wakes: anything
    at: '/launchers/subprocess_script\.py:run$'
    wait: [sleep]
    example: {frames: [lightning_fabric/launchers/subprocess_script.py:run], wait: sleep}
    counter_example: {frames: [lightning_fabric/launchers/subprocess_script.py:launch], wait: sleep}
