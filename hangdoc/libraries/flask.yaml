library: flask
roles: {request: [{frames: '/flask/app\.py:wsgi_app$'}]}
