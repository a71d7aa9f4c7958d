library: aiohttp
packages: [aiohttp]
roles:
  request: [{frames: '/aiohttp/web_protocol\.py:_handle_request$'}]
  stream: [{frames: '/aiohttp/web_ws\.py:'}]
