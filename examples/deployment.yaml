# A model server under `hangdoc run`. If its requests are stuck for five minutes, the container ends and is started again.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: model
spec:
  replicas: 2
  selector:
    matchLabels: {app: model}
  template:
    metadata:
      labels: {app: model}
    spec:
      containers:
        - name: server
          image: your-server-with-hangdoc
          command: [hangdoc, run, --kill-after, 5m, --out, /reports, --, uvicorn, "app:app", --host, 0.0.0.0]
          ports: [{containerPort: 8000}]
          # This only steers traffic. A liveness probe would restart a server that is merely busy.
          readinessProbe:
            httpGet: {path: /health, port: 8000}
          volumeMounts:
            - {name: reports, mountPath: /reports}
      volumes:
        # It outlasts the container's restarts, though not the pod.
        - name: reports
          emptyDir: {}
