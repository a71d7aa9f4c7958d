library: sglang
roles:
  awaits-message: [{at: '/sglang/srt/managers/[^:\n]*:recv_requests$'}]
