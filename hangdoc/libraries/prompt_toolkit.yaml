library: prompt_toolkit
roles: {by-design: [{at: '/prompt_toolkit/'}, {frames: '/prompt_toolkit/application/application\.py:run$'}]}
