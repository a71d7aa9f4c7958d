# AMD's runtime for GPUs.
library: ROCm
variables: HIP_VISIBLE_DEVICES
roles:
  device-events: [{frames: '^lib(amdhip64|hsa-runtime64)\.so[^!\n]*!'}]
  device-call: [{at: '^lib(amdhip64|hsa-runtime64)\.so[^!\n]*!'}]
