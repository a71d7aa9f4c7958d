# A client has a stream of results open only for as long as it waits for one.
library: gradio
roles:
  call: [{frames: '/gradio/(utils\.py:(async_)?wrapper|routes\.py:sse_stream)$'}]
