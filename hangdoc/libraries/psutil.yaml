library: psutil
reach: {pid_attributes: {psutil.Process: _pid}}
