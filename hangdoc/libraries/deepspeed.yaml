library: deepspeed
packages: [deepspeed]
distributions: deepspeed
roles: {launcher: [{frames: '/deepspeed/launcher/launch\.py:main$'}]}
