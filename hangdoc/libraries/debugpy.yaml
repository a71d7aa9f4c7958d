library: debugpy
packages: [debugpy]
roles: {by-design: [{frames: '/(pydevd|debugpy)[^:\n]*:_?do_wait_suspend$'}]}
