library: django
roles: {request: [{frames: '/django/core/handlers/base\.py:get_response(_async)?$'}]}
