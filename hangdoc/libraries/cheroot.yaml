library: cheroot
roles: {request: [{frames: '/cheroot/wsgi\.py:respond$'}]}
