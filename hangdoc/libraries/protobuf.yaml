library: protobuf
distributions: protobuf
reach: {constant_modules: [google._upb._message, google.protobuf.pyext._message]}
