library: celery
roles:
  call: [{frames: '/celery/app/trace\.py:trace_task$'}]
  supervisor: [{frames: '/celery/worker/loops\.py:a?synloop$'}]
