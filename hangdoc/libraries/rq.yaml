library: rq
roles:
  by-design: [{frames: '/rq/worker(/\w+)?\.py:dequeue_job_and_maintain_ttl$'}]
