library: rq
roles:
  call: [{frames: '/rq/worker(/\w+)?\.py:perform_job$'}]
  by-design: [{frames: '/rq/worker(/\w+)?\.py:dequeue_job_and_maintain_ttl$'}]
